//! A parallel map for tasks that block on worker processes.

const MAX_THREAD_COUNT: usize = 8;

/// Maps `items` in order on dedicated threads. These spend their time waiting for workers, so they must
/// not occupy the rayon pool, which sorts tables.
pub(crate) fn parallel_map<T: Sync, R: Send>(
    items: &[T],
    map_item: impl Fn(&T) -> R + Sync,
) -> Vec<R> {
    if let [item] = items {
        return vec![map_item(item)];
    }
    let chunk_size = items.len().div_ceil(MAX_THREAD_COUNT).max(1);
    std::thread::scope(|scope| {
        let threads: Vec<_> = items
            .chunks(chunk_size)
            .map(|chunk| scope.spawn(|| chunk.iter().map(&map_item).collect::<Vec<_>>()))
            .collect();
        threads
            .into_iter()
            .flat_map(|thread| {
                thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
            })
            .collect()
    })
}
