# Reads objdump's listing of x86-64 or AArch64 code and finds the innermost loops, those with no branch but
# their last instruction. Fails unless one of them matches `wanted`, or if one that does moves a vector or a
# tile to or from the stack. An address with an index is an array's, and no spill.
BEGIN { vector = "%[xyzt]mm|[\t {][sdqv][0-9]+[,.]" }
/^[0-9a-f]+ <.*>:$/ { name = $2; stack = "\\(%rsp\\)|\\[sp"; next }
$1 !~ /^[0-9a-f]+:$/ { next }

{ text[++count] = $0; place[$1] = count }
/mov +%rsp,%rbp/ { stack = stack "|\\(%rbp\\)" }
/mov[ \t]+x29, sp|add[ \t]+x29, sp/ { stack = stack "|\\[x29" }

$2 ~ /^(j[a-z]+|b|b\.[a-z]+|[ct]bn?z|ret)$/ {
  start = 0
  for (i = 3; i < NF; i++) if ($(i + 1) ~ /^</) start = place[$i ":"]
  if (start > last_branch) judge(start)
  last_branch = count
}

function judge(start,    i, issues, spills) {
  for (i = start; i <= count; i++) {
    if (text[i] ~ wanted) issues++
    if (text[i] ~ stack && text[i] ~ vector || text[i] ~ /tilestored|ldtilecfg/) spills = spills "\n" text[i]
  }
  if (issues) found = 1
  if (issues && spills) { print name " spills in a loop with " wanted ":" spills; failed = 1 }
}

END {
  if (!found) print "no innermost loop has " wanted
  exit failed || !found
}
