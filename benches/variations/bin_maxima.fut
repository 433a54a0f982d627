-- A histogram of floats whose operator has no atomic instruction.
-- sizes: small=1000 cpu=10000003 gpu=250000003

import "../workloads/random"

entry gen (n: i64) = floats 1 n
entry main [n] (xs: [n]f32) = hist f32.max 0 1000 (map (\x -> i64.f32 (f32.sqrt x * 1000)) xs) xs
