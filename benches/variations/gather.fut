-- Checked reads through an array of indices.
-- sizes: small=1000 cpu=5000003 gpu=100000003

import "../workloads/random"

entry gen (n: i64) = (floats 1 4096, tabulate n (\i -> i32.i64 (below 2 4096 i)))
entry main (t: []f32) (is: []i32) = map (\i -> f32.exp t[i]) is
