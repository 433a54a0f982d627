-- A product of f64 matrices, the second transposed.
-- sizes: small=33 cpu=500 gpu=2048

import "../workloads/random"

entry gen (n: i64) = (map (map f64.f32) (matrix 1 n n), map (map f64.f32) (matrix 2 n n))
entry main [n] (a: [n][n]f64) (b: [n][n]f64) = map (\r -> map (\c -> f64.sum (map2 (*) r c)) b) a
