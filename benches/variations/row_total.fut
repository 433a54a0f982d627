-- A reduction whose operator maps over rows.
-- sizes: small=10 cpu=200000 gpu=2000000

import "../workloads/random"

entry gen (n: i64) = tabulate_2d n 64 (\i j -> i32.i64 (below 1 9 (i * 64 + j)))
entry main [m] (a: [][m]i32) = reduce (map2 (+)) (replicate m 0) a
