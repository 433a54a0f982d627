-- A matrix product with other operators.
-- sizes: small=33 cpu=500 gpu=2048

import "../workloads/random"

entry gen (n: i64) = matrix 1 n n
entry main [n] (a: [n][n]f32) = map (\r -> map (\c -> f32.minimum (map2 (+) r c)) (transpose a)) a
