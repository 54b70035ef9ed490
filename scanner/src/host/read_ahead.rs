//! Requests that run on the I/O threads ahead of their reader, each with the memory for its answer.

use std::collections::VecDeque;

use tokio::task::JoinHandle;

use super::budget::Reservation;
use super::context::Context;
use crate::error::{Result, error};

/// Enough to keep a server busy while an I/O thread waits for a core.
const REQUESTS_AHEAD: usize = 3;

/// Dropping it stops its requests.
pub(crate) struct ReadAhead<T>(VecDeque<Request<T>>);

/// Dropping it stops it.
pub(crate) struct Request<T> {
    task: JoinHandle<Result<T>>,
    memory: Reservation,
}

impl<T> Default for ReadAhead<T> {
    fn default() -> Self {
        Self(VecDeque::new())
    }
}

impl<T: Send + 'static> ReadAhead<T> {
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The memory for one more request, if there are few so far and the host has it to spare.
    pub(crate) fn room_for(&self, context: &Context, bytes: usize) -> Option<Reservation> {
        if self.0.len() < REQUESTS_AHEAD { context.spare(bytes) } else { None }
    }

    pub(crate) fn push(
        &mut self,
        context: &Context,
        memory: Reservation,
        request: impl Future<Output = Result<T>> + Send + 'static,
    ) {
        self.0.push_back(Request { task: context.grants.runtime().spawn(request), memory });
    }

    pub(crate) fn pop(&mut self) -> Option<Request<T>> {
        self.0.pop_front()
    }
}

impl<T> Request<T> {
    pub(crate) async fn answer(mut self) -> Result<(T, Reservation)> {
        let answer =
            (&mut self.task).await.map_err(|cause| error!(Internal, "a read-ahead stopped: {cause}"))??;
        Ok((answer, self.memory.take()))
    }
}

impl<T> Drop for Request<T> {
    fn drop(&mut self) {
        self.task.abort();
    }
}
