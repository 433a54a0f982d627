-- The nearest of 32 points in 8 dimensions: short reductions inside a reduction.
-- sizes: small=100 cpu=100000 gpu=5000000

import "../workloads/random"

entry gen (n: i64) = (matrix 1 n 8, matrix 2 32 8)

def distance [d] (p: [d]f32) (q: [d]f32) = f32.sum (map2 (\x y -> (x - y) * (x - y)) p q)

entry main [n] [d] [k] (points: [n][d]f32) (centres: [k][d]f32) =
  let nearer (a, i) (b, j) = if a <= b then (a, i) else (b, j)
  in map (\p -> (reduce nearer (f32.inf, 0) (zip (map (distance p) centres) (iota k))).0) points
