-- A scan along each row.
-- sizes: small=10 cpu=20000 gpu=400000

import "../workloads/random"

entry gen (n: i64) = tabulate_2d n 500 (\i j -> i32.i64 (below 1 9 (i * 500 + j)))
entry main (a: [][]i32) = map (scan (+) 0) a
