//! Which runner gets a call, and when runners start.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::sync::{OnceCell, Semaphore, SemaphorePermit};
use tokio::time::timeout;

use super::runner::Runner;
use super::{Call, Device, Failure, Kind, Outcome, Settings};
use crate::error::{Code, Error, Result};

/// A driver that has to wake many GPUs can take tens of seconds.
const DEVICE_TIMEOUT: Duration = Duration::from_secs(120);

/// A bounded pool of runners of each kind. Clones share it, and its runners end with the last clone.
#[derive(Clone)]
pub struct Runners([Arc<Pool>; Kind::ALL.len()]);

impl Runners {
    /// Starts no process.
    pub fn new(settings: Settings) -> Self {
        Self(Kind::ALL.map(|kind| {
            let limit = if kind == Kind::Cpu { settings.cpu_runners } else { settings.device_runners };
            let limit = limit.clamp(1, Semaphore::MAX_PERMITS);
            let (settings, turns) = (settings.clone(), Semaphore::new(limit));
            Arc::new(Pool { kind, settings, limit, turns, idle: Mutex::default(), device: OnceCell::new() })
        }))
    }

    /// Starts a runner ahead of need, unless one is idle, and returns at once. Needs a tokio runtime.
    pub fn warm(&self, kind: Kind) {
        let pool = self.pool(kind);
        pool.fill(pool.settings.spares.max(1));
    }

    /// Dropping the future kills the runner.
    pub async fn call(&self, call: Call) -> Result<Outcome, Failure> {
        let (pool, limit) = (self.pool(call.program.kind), call.timeout);
        let result = timeout(limit, async {
            let (mut runner, turn) = pool.take(Some(&call.program.key)).await?;
            pool.refill();
            let result = runner.call(call).await;
            pool.give_back(runner, turn);
            result
        })
        .await;
        pool.refill();
        result.map_err(|_| Error::new(Code::Timeout, format!("the call did not finish within {limit:?}")))?
    }

    /// Asks a runner, which answers before it makes its context and then stays warm. The error is `ToolchainMissing`
    /// if there is no driver or no device.
    pub async fn device(&self, kind: Kind) -> Result<Device> {
        let pool = self.pool(kind);
        let ask = pool.device.get_or_try_init(async || {
            let (mut runner, turn) = pool.take(None).await?;
            let device = runner.greet().await?;
            pool.give_back(runner, turn);
            device.ok_or_else(|| Error::new(Code::Internal, "the runner named no device"))
        });
        let late = |_| Error::new(Code::Timeout, "the device's driver did not answer");
        timeout(DEVICE_TIMEOUT, ask).await.map_err(late)?.cloned()
    }

    fn pool(&self, kind: Kind) -> &Arc<Pool> {
        &self.0[kind as usize]
    }
}

struct Pool {
    kind: Kind,
    settings: Settings,
    limit: usize,
    /// Whoever has a runner has a turn.
    turns: Semaphore,
    /// The last to be used is at the back. One that has just started, and may not be ready, is at the front.
    idle: Mutex<VecDeque<Runner>>,
    device: OnceCell<Device>,
}

impl Pool {
    async fn take(&self, key: Option<&str>) -> Result<(Runner, SemaphorePermit<'_>)> {
        let turn = self.turns.acquire().await.map_err(|error| Error::new(Code::Internal, error.to_string()))?;
        let mut idle = self.idle();
        loop {
            let loaded = key.and_then(|key| idle.iter().rposition(|runner| runner.has_loaded(key)));
            let Some(mut runner) = loaded.and_then(|position| idle.remove(position)).or_else(|| idle.pop_back()) else {
                return Ok((Runner::start(&self.settings, self.kind)?, turn));
            };
            if runner.is_alive() {
                return Ok((runner, turn));
            }
        }
    }

    fn give_back(&self, runner: Runner, turn: SemaphorePermit) {
        if runner.is_sound() {
            self.idle().push_back(runner);
        }
        drop(turn);
    }

    /// Starts any missing spares, without making the caller wait.
    fn refill(self: &Arc<Self>) {
        if self.lacks(&self.idle(), self.settings.spares) {
            let pool = Arc::downgrade(self);
            tokio::spawn(async move { pool.upgrade().map(|pool| pool.fill(pool.settings.spares)) });
        }
    }

    fn fill(&self, spares: usize) {
        let mut idle = self.idle();
        // If one cannot start, the call that needs it tries again, and reports why.
        while self.lacks(&idle, spares)
            && let Ok(runner) = Runner::start(&self.settings, self.kind)
        {
            idle.push_front(runner);
        }
    }

    fn lacks(&self, idle: &VecDeque<Runner>, spares: usize) -> bool {
        let busy = self.limit - self.turns.available_permits();
        idle.len() < spares && idle.len() + busy < self.limit
    }

    fn idle(&self) -> MutexGuard<'_, VecDeque<Runner>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
