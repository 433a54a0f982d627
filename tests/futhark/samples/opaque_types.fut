-- Every form of opaque type. A value of one is written as its components.
-- ==
-- entry: area
-- input { 0i8 2i32 3i32 } output { 6u32 }

-- ==
-- entry: firsts
-- input { [1f32, 2f32] [3f32, 4f32] } output { [1f32, 2f32] }
-- input { [1f32, 2f32] [3f32] } error: invalid sizes

module counter : { type t val start : t } = { type t = u16 def start = 0u16 }

type point = {x: f32, y: f32}
type shape = #box u32 u32 | #dot | #square u32
type only = #only point
type~ bag = {items: []u8, count: counter.t, nothing: ()}

entry area (s: shape) : u32 = match s case #box w h -> w * h case #dot -> 0 case #square w -> w * w
entry firsts (ps: []point) = map (.x) ps
entry wrap (p: point) : only = #only p
entry pack (items: []u8) : bag = {items, count = counter.start, nothing = ()}
entry grid (s: shape) : [2][3]shape = replicate 2 (replicate 3 s)
entry counters (n: i64) : []counter.t = replicate n counter.start
entry nested (xs: []{at: point, path: [2]u8, kind: shape, nothing: ()}) = xs
entry optional (x: #some ([]u8) point () | #none) = x
entry bump (xs: *[]i32) (ys: []i32) = {changed = xs with [0] = 1, kept = ys}
