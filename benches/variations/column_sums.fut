-- A reduction down each column.
-- sizes: small=33 cpu=4000 gpu=16000

import "../workloads/random"

entry gen (n: i64) = matrix 1 n (n + 3)
entry main (a: [][]f32) = map f32.sum (transpose a)
