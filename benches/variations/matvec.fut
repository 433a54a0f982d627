-- A reduction along each row.
-- sizes: small=33 cpu=4000 gpu=16000

import "../workloads/random"

entry gen (n: i64) = (matrix 1 n n, floats 2 n)
entry main [n] (a: [n][n]f32) (v: [n]f32) = map (\r -> f32.sum (map2 (*) r v)) a
