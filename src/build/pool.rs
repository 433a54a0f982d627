//! Bounded pools for work in this process and in child processes.

use std::io;
use std::process::{Output, Stdio};
use std::sync::Arc;

use rustix::process::{Pid, Signal, kill_process_group};
use tokio::io::AsyncWriteExt;
use tokio::process::Command;
use tokio::runtime::Runtime;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::error::{Code, Error, Result};

/// Passes recurse on the program's nesting, which the front ends bound to fit this.
const STACK_BYTES: usize = 256 << 20;

/// The async threads only pass messages, so a few are enough.
const MOST_ASYNC_THREADS: usize = 4;

/// The runtime that pools must be used in: its threads have the stacks that compiler passes need.
pub fn runtime() -> io::Result<Runtime> {
    let mut builder = tokio::runtime::Builder::new_multi_thread();
    builder.worker_threads(cores().min(MOST_ASYNC_THREADS)).thread_stack_size(STACK_BYTES).enable_all().build()
}

pub fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

/// Lets one job per core run at a time, and the rest wait in order.
#[derive(Clone)]
pub struct Pool(Arc<Semaphore>);

impl Default for Pool {
    fn default() -> Self {
        // With two, a host unit and its device unit build together even on one core.
        Self(Arc::new(Semaphore::new(cores().max(2))))
    }
}

impl Pool {
    pub async fn slot(&self) -> OwnedSemaphorePermit {
        self.0.clone().acquire_owned().await.expect("the semaphore is never closed")
    }

    /// Runs a job off the async threads. A panic in it becomes an error.
    pub async fn compute<T: Send + 'static>(&self, job: impl FnOnce() -> T + Send + 'static) -> Result<T> {
        let slot = self.slot().await;
        let done = tokio::task::spawn_blocking(move || {
            let _slot = slot;
            job()
        });
        done.await.map_err(|error| Error::new(Code::Internal, format!("this is a bug in Kenaz: {error}")))
    }

    /// Runs a command to its end. Dropping the future kills the command and all that it started.
    pub async fn run(&self, command: &mut Command, input: &[u8]) -> io::Result<Output> {
        let _slot = self.slot().await;
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.process_group(0).spawn()?;
        let mut group = Group(child.id().and_then(|id| Pid::from_raw(id.cast_signed())));
        let mut stdin = child.stdin.take().expect("it is piped");
        // A command that stops reading explains itself through its status.
        let feed = async move { stdin.write_all(input).await.ok() };
        let (_, output) = tokio::join!(feed, child.wait_with_output());
        group.0 = None;
        output
    }
}

struct Group(Option<Pid>);

impl Drop for Group {
    fn drop(&mut self) {
        if let Some(leader) = self.0 {
            kill_process_group(leader, Signal::KILL).ok();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_ends_only_its_job() {
        let pool = Pool::default();
        runtime().unwrap().block_on(async {
            for _ in 0..=cores().max(2) {
                let error = pool.compute(|| panic!("planted")).await.unwrap_err();
                assert_eq!(error.code, Code::Internal);
                assert!(error.message.contains("planted"), "{error}");
            }
            assert_eq!(pool.compute(|| 7).await, Ok(7));
        });
    }
}
