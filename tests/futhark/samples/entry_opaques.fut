-- Records, sums, arrays of both, and an abstract type, in entry headers.
-- ==
-- entry: norm1
-- script input { make_point 3f32 -4f32 } output { 7f32 }

-- ==
-- entry: total_x
-- script input { diagonal 4i64 } output { 6f32 }

-- ==
-- entry: level
-- script input { classify 0 } output { 0 }
-- script input { classify 7 } output { 7 }
-- script input { classify -2 } output { -3 }

-- ==
-- entry: total_level
-- script input { classify_all [5, 0, -2] } output { 2 }

-- ==
-- entry: read_counter
-- script input { new_counter 9 } output { 9 }

-- ==
-- entry: weigh
-- script input { make_bag [1, 2, 3] } output { 12 }

-- | A place in the plane.
--
-- Both coordinates are single precision.
type point = {x: f32, y: f32}

-- | What a sensor reported.
type reading = #silent | #steady i32 | #faulty i32 bool

type~ bag = {items: []i32, meta: {scale: i32, sealed: bool}}

module counter : {
  type t
  val make : i32 -> t
  val get : t -> i32
} = {
  type t = i32
  def make (x: i32) = x
  def get (x: i32) = x
}

entry make_point (x: f32) (y: f32) : point = {x, y}

entry norm1 (p: point) : f32 = f32.abs p.x + f32.abs p.y

entry diagonal (n: i64) : []point = tabulate n (\i -> {x = f32.i64 i, y = f32.i64 i})

entry total_x (ps: []point) : f32 = f32.sum (map (.x) ps)

entry classify (x: i32) : reading =
  if x == 0 then #silent else if x > 0 then #steady x else #faulty x true

entry level (r: reading) : i32 =
  match r
  case #silent -> 0
  case #steady x -> x
  case #faulty x severe -> x - i32.bool severe

entry classify_all (xs: []i32) : []reading = map classify xs

entry total_level (rs: []reading) : i32 = i32.sum (map level rs)

entry new_counter (x: i32) : counter.t = counter.make x

entry read_counter (c: counter.t) : i32 = counter.get c

entry make_bag (items: []i32) : bag = {items, meta = {scale = 2, sealed = true}}

entry weigh (b: bag) : i32 = b.meta.scale * i32.sum b.items

-- An opaque value is written as its components.
-- ==
-- entry: classify_all
-- input { [0, 5, -2] } output { [1i8, 2i8, 0i8] [0, 5, -2] [false, false, true] }

-- ==
-- entry: weigh
-- input { [1, 2] 3 true } output { 9 }
