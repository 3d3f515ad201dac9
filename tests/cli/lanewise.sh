# shellcheck shell=bash
# The `lanewise` key of a user's table entry.
source tests/support/cli.sh

TABLE=$ROOT/tests/tables/lanewise.yaml

write_product() {
  cat >k.tile <<EOF
kernel product(N: size, K: size, A: u8[2, K], B: i8[N, K], out C: i32[2, N]) {
  for n in 0..N step 9 {
    var acc: i32[2, 9] = 0;
    for k in 0..K step 128 { gemm(A[:, k:+128], B[n:+9, k:+128], acc, transpose_B = true); }
    C[:, n:+9] = acc;
  }
}
EOF
}

test_it_is_verified_and_used() {
  expect_status 0 tilec intrinsics --verify --table "$TABLE" pairs_3x2
  write_product
  expect_status 0 tilec explain k.tile --table "$TABLE"
  expect_text stdout 'take pairs_3x2 lane by lane'
  expect_status 0 tilec check k.tile --table "$TABLE"
  sed 's/%r = add/%r = sub/' "$TABLE" >bug.yaml
  expect_status 1 tilec check k.tile --table bug.yaml
}

test_an_entry_without_it_is_not_used_so() {
  sed '/lanewise: /d' "$TABLE" >plain.yaml
  write_product
  expect_status 0 tilec explain k.tile --table plain.yaml
  expect_text stdout 'uses pairs_3x2:'
  if grep 'pairs_3x2 lane by lane' stdout; then fail "it is used lane by lane"; fi
}

# The entry's own function gives every lane the same a, so it is still right.
test_a_bug_in_it_alone_is_caught() {
  sed 's/%x = zext <6 x i8> %a/%first = shufflevector <6 x i8> %a, <6 x i8> poison, <6 x i32> <i32 0, i32 1, i32 0, i32 1, i32 4, i32 5>\
        %x = zext <6 x i8> %first/' "$TABLE" >bug.yaml
  expect_status 1 tilec intrinsics --verify --table bug.yaml pairs_3x2
  expect_text stdout 'FAILED: lane by lane, element 1 of c'
}

test_mistakes_are_reported() {
  sed 's/lanewise: lanes/lanewise: other/' "$TABLE" >bad.yaml
  expect_status 1 tilec intrinsics --table bad.yaml
  expect_text stderr 'does not define @other'
  sed 's/lanewise: lanes/lanewise: pairs/' "$TABLE" >bad.yaml
  expect_status 1 tilec intrinsics --table bad.yaml
  expect_text stderr '@pairs has the signature'
  sed 's/cycles: 0.001/registers: 8\n    &/' "$TABLE" >bad.yaml
  expect_status 1 tilec intrinsics --table bad.yaml
  expect_text stderr "bad.yaml:7:15: error: an entry that has 'registers', 'load' or 'store' cannot be 'lanewise'"
  sed 's/name: outer_5x3/&\n    lanewise: outer/' "$ROOT/tests/tables/odd.yaml" >bad.yaml
  expect_status 1 tilec intrinsics --table bad.yaml
  expect_text stderr "an entry that has several rows cannot be 'lanewise'"
}

run_tests
