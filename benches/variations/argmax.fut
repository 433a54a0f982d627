-- The position of the greatest element: a commutative reduction of pairs.
-- sizes: small=1000 cpu=20000003 gpu=250000003

import "../workloads/random"

entry gen (n: i64) = floats 1 n

def better (a: f32, i: i64) (b, j) = if a > b || (a == b && i < j) then (a, i) else (b, j)

entry main [n] (xs: [n]f32) = (reduce_comm better (-f32.inf, n) (zip xs (iota n))).1
