" Comments, and `gf` on an import, for the tile language.
if exists('b:did_ftplugin')
  finish
endif
let b:did_ftplugin = 1

setlocal commentstring=//\ %s comments=s1:/*,mb:*,ex:*/,:// include=^\\s*import
let b:undo_ftplugin = 'setlocal commentstring< comments< include<'
