-- The dot product, in Futhark. Kenaz needs `futhark` to read this one.
entry dot [n] (xs: [n]f32) (ys: [n]f32) : f32 =
  reduce (+) 0 (map2 (*) xs ys)
