//! Parallel stages that preserve the order of their results.

use runlens_plugin_api::{Batch, Error, Result, Row, TableWriter};
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::sync::{Arc, Mutex};
use std::thread::{Scope, ScopedJoinHandle};

/// More threads would only wait for the consumer of their results.
const MAX_THREAD_COUNT: usize = 6;

/// Loads work items serially, processes them in parallel, and returns the results in order. Each
/// thread has a `state`, into which `take` loads the next item. `take` returns `false` at the end.
///
/// # Panics
/// The iterator panics if a thread has panicked.
pub fn parallel_map_ordered<S: Send + 'static, R: Send + 'static>(
    state: impl Fn() -> S,
    take: impl FnMut(&mut S) -> bool + Send + 'static,
    work: fn(&mut S) -> R,
) -> impl Iterator<Item = R> + Send + 'static {
    let thread_count = rayon::current_num_threads().min(MAX_THREAD_COUNT);
    let (queue, results) = mpsc::sync_channel::<Receiver<Option<R>>>(4 * thread_count);
    let source = Arc::new(Mutex::new((take, queue)));
    for _ in 0..thread_count {
        let (source, mut state) = (source.clone(), state());
        std::thread::spawn(move || {
            loop {
                let (result, slot) = mpsc::sync_channel(1);
                let mut source = source.lock().ok()?;
                // The slot is queued first, so that a panic in `take` is not mistaken for the end.
                source.1.send(slot).ok()?;
                let has_item = (source.0)(&mut state);
                drop(source);
                result.send(has_item.then(|| work(&mut state))).ok()?;
                has_item.then_some(())?;
            }
            #[allow(unreachable_code, reason = "it gives the closure its type")]
            Some(())
        });
    }
    results.into_iter().map_while(|slot| slot.recv().expect("a reading thread has panicked"))
}

/// Returns an iterator that computes a few items in advance, on a dedicated thread.
///
/// # Panics
/// The iterator panics if `items` has panicked.
pub fn prefetch_on_thread<I>(items: I) -> impl Iterator<Item = I::Item> + Send + 'static
where
    I: Iterator<Item: Send> + Send + 'static,
{
    let (sender, receiver) = mpsc::sync_channel(8);
    std::thread::spawn(move || {
        items.map(Some).chain([None]).try_for_each(|item| sender.send(item).ok())
    });
    std::iter::from_fn(move || receiver.recv().expect("a reading thread has panicked")).fuse()
}

/// As [`prefetch_on_thread`], for many iterators that never block: the next item is computed on the thread pool.
///
/// # Panics
/// The iterator panics if `items` has panicked.
pub fn prefetch_on_pool<I>(items: I) -> impl Iterator<Item = I::Item> + Send + 'static
where
    I: Iterator<Item: Send> + Send + 'static,
{
    let start = |mut items: I| {
        let (sender, receiver) = mpsc::sync_channel(1);
        rayon::spawn(move || drop(sender.send(items.next().map(|item| (item, items)))));
        receiver
    };
    let mut pending = Some(start(items));
    std::iter::from_fn(move || {
        let (item, rest) = pending.take()?.recv().expect("a reading thread has panicked")?;
        pending = Some(start(rest));
        Some(item)
    })
}

type BatchBuilder = Box<dyn FnOnce() -> Batch + Send>;

/// A table whose batches are built and written on a dedicated thread.
pub struct Background<'scope> {
    queue: SyncSender<BatchBuilder>,
    thread: ScopedJoinHandle<'scope, Result<()>>,
}

impl<'scope> Background<'scope> {
    pub fn new(scope: &'scope Scope<'scope, '_>, mut table: TableWriter<'scope>) -> Self {
        let (queue, batches) = mpsc::sync_channel::<BatchBuilder>(4);
        let thread = scope.spawn(move || batches.iter().try_for_each(|batch| table.write(batch())));
        Self { queue, thread }
    }

    /// A failure shows in [`Background::has_failed`], and is returned by [`Background::finish`].
    pub fn write(&self, batch: impl FnOnce() -> Batch + Send + 'static) {
        let _ = self.queue.send(Box::new(batch));
    }

    pub fn has_failed(&self) -> bool {
        self.thread.is_finished()
    }

    pub fn finish(self) -> Result<()> {
        drop(self.queue);
        self.thread.join().unwrap_or_else(|_| Err(Error::new("a writing thread has panicked")))
    }
}

/// Buffers the rows of a long table for a [`Background`] writer.
pub struct Rows<'scope, R> {
    rows: Vec<R>,
    table: Background<'scope>,
}

impl<'scope, R: Row + Send> Rows<'scope, R> {
    const BATCH_ROWS: usize = 1 << 15;

    pub fn new(scope: &'scope Scope<'scope, '_>, job: &runlens_plugin_api::Job<'scope>) -> Self {
        Self { rows: Vec::new(), table: Background::new(scope, job.writer(R::TABLE)) }
    }

    #[inline]
    pub fn push(&mut self, row: R) {
        self.rows.push(row);
        if self.rows.len() == Self::BATCH_ROWS {
            let rows = std::mem::replace(&mut self.rows, Vec::with_capacity(Self::BATCH_ROWS));
            self.table.write(move || R::batch(&rows));
        }
    }

    /// The table exists afterwards, even if it has no rows.
    pub fn finish(self) -> Result<()> {
        self.table.write(move || R::batch(&self.rows));
        self.table.finish()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn results_keep_order_despite_uneven_work() {
        let mut numbers = 0..200u64;
        let take = move |number: &mut u64| numbers.next().map(|next| *number = next).is_some();
        let work = |number: &mut u64| {
            std::thread::sleep(std::time::Duration::from_micros(*number * 37 % 300));
            *number
        };
        assert!(
            prefetch_on_thread(prefetch_on_pool(parallel_map_ordered(|| 0, take, work))).eq(0..200)
        );
    }

    #[test]
    #[should_panic = "a reading thread has panicked"]
    fn panic_is_not_mistaken_for_end() {
        parallel_map_ordered(|| (), |()| panic!("broken"), |()| ()).count();
    }
}
