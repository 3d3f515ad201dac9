" Highlighting for the tile language. A built-in function's name is free for variables, and `out`, `step` and
" the like are words only where the grammar has them, so those are matched by what follows or precedes them.
if exists('b:current_syntax')
  finish
endif
let b:current_syntax = 'tile'

syntax keyword tileInclude import
syntax keyword tileDefinition kernel instance fn nextgroup=tileName skipwhite
syntax keyword tileStorage const let var scratch
syntax keyword tileStatement require break return
syntax keyword tileConditional if else
syntax keyword tileRepeat for parallel
syntax keyword tileConstant true false inf nan square full_row full_col
syntax keyword tileType bool i8 i16 i32 i64 u8 u16 u32 u64 f16 bf16 f32 f64
syntax keyword tileType i4 u4 i2 nf4 f4e2m1 f8e4m3 f8e5m2 e8m0 posit8 posit16

syntax match tileName /\h\w*/ contained
syntax match tileType /\v%(:\s*)@8<=<size>\ze\s*%([,)]|$)/
syntax match tileStorage /\v<%(out|inout|packed)>\ze\s+\h/
syntax match tileStorage /\v<stride>\ze\s*\(/
syntax match tileRepeat /\v%([[:alnum:]_)\]]\s+)@8<=<%(in|step)>\ze\s+[[:alnum:]_(~-]/

syntax match tileBuiltin /\v<%(abs|min|max|clamp|select|ceil_div|fma|sqrt|floor|ceil|round)\ze\s*\(/
syntax match tileBuiltin /\v<%(rsqrt|exp|exp2|log|log2|tanh|erf|sin|cos)\ze\s*\(/
syntax match tileBuiltin /\v<%(reduce_sum|reduce_max|reduce_min|argmax|cumsum)\ze\s*\(/
syntax match tileBuiltin /\v<%(iota|reshape|transpose|extent|bitcast|warp|lane|reg)\ze\s*\(/
syntax match tileBuiltin /\v<%(load_tile|store_tile|atomic_add|gemm|gemm_sp)\ze\s*\(/

" A number stops before `..`.
syntax match tileNumber /\v<0[xX]\x+>|%(<\d+%(\.\.@!\d*)?|\.@1<!\.\d+)%([eE][-+]?\d+)?/
syntax region tileString start=/"/ end=/"/ oneline
syntax region tileComment start=+//+ end=/$/ contains=@Spell
syntax region tileComment start=+/\*+ end=+\*/+ contains=@Spell
syntax sync ccomment tileComment minlines=50

highlight default link tileInclude Include
highlight default link tileDefinition Keyword
highlight default link tileStorage StorageClass
highlight default link tileStatement Statement
highlight default link tileConditional Conditional
highlight default link tileRepeat Repeat
highlight default link tileConstant Constant
highlight default link tileType Type
highlight default link tileName Function
highlight default link tileBuiltin Function
highlight default link tileNumber Number
highlight default link tileString String
highlight default link tileComment Comment
