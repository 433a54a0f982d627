-- A scan of a costly map.
-- sizes: small=1000 cpu=5000003 gpu=250000003

import "../workloads/random"

entry gen (n: i64) = floats 1 n
entry main (xs: []f32) = scan f32.max (-f32.inf) (map f32.sin xs)
