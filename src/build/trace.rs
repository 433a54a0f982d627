//! What one request had to build, and how long that took.

use std::sync::Mutex;
use std::time::{Duration, Instant};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    Futhark,
    Read,
    Generate,
    Cc,
    /// NVRTC, or nvcc in its place.
    Nvrtc,
}

#[derive(Debug, Default)]
pub struct Trace(Mutex<Vec<(Phase, Duration)>>);

impl Trace {
    pub async fn time<T>(&self, phase: Phase, work: impl Future<Output = T>) -> T {
        let start = Instant::now();
        let result = work.await;
        self.0.lock().expect("no holder panics").push((phase, start.elapsed()));
        result
    }

    pub fn spent(&self, phase: Phase) -> Duration {
        self.0.lock().expect("no holder panics").iter().filter(|(p, _)| *p == phase).map(|(_, time)| time).sum()
    }

    /// Whether everything came from the cache.
    pub fn is_empty(&self) -> bool {
        self.0.lock().expect("no holder panics").is_empty()
    }
}
