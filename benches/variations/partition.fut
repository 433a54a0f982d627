-- A stable split in two.
-- sizes: small=1000 cpu=5000003 gpu=100000003

import "../workloads/random"

entry gen (n: i64) = floats 1 n
entry main (xs: []f32) = let (a, b) = partition (< 0.3) xs in b ++ a
