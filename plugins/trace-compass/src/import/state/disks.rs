//! Block I/O: the queues of each disk, and the bytes that it has transferred.

use super::model::Disk;
use super::tracker::KernelTracker;
use crate::decode::{BlockEvent, IoDirection};
use crate::tables::BlockRequestRow;

const SECTOR_BYTES: i64 = 512;

impl KernelTracker<'_> {
    pub(super) fn handle_block_event(&mut self, device: i64, event: BlockEvent) {
        let now = self.now;
        let writers = &mut self.writers;
        let disks = &mut self.model.hosts[self.host].disks;
        let disk = disks.entry(device).or_insert_with(|| Disk::new(writers.labels.reserve()));
        match event {
            BlockEvent::DiskName(name) => {
                disk.name = Some(String::from_utf8_lossy(name).into());
                return;
            }
            BlockEvent::Insert { sector } => {
                disk.waiting_requests.insert(sector);
            }
            BlockEvent::Merge { from_sector, to_sector } => {
                disk.waiting_requests.remove(&from_sector);
                disk.waiting_requests.insert(to_sector);
            }
            BlockEvent::Issue { sector } => {
                disk.waiting_requests.remove(&sector);
                disk.issued_requests.insert(sector, now);
            }
            BlockEvent::Complete { sector, sector_count, direction } => {
                let bytes = sector_count.saturating_mul(SECTOR_BYTES);
                if let Some(direction) = direction {
                    disk.io_bytes[direction as usize].add(now, bytes, writers);
                }
                if let Some(time) = disk.issued_requests.remove(&sector) {
                    let latency = now - time;
                    let kind = writers.labels.label(get_request_kind(direction, bytes));
                    disk.latency.add(time, latency, disk.label);
                    self.model.disk_latency.add(time, latency, disk.label);
                    let row =
                        BlockRequestRow { time, latency, disk: disk.label, kind, sector, bytes };
                    writers.block_requests.push(row);
                }
            }
        }
        disk.waiting_queue_length.set(now, disk.waiting_requests.len() as i64, writers);
        disk.driver_queue_length.set(now, disk.issued_requests.len() as i64, writers);
    }
}

fn get_request_kind(direction: Option<IoDirection>, bytes: i64) -> &'static str {
    match direction {
        Some(IoDirection::Read) if bytes > 0 => "read",
        Some(IoDirection::Write) if bytes > 0 => "write",
        _ => "other",
    }
}
