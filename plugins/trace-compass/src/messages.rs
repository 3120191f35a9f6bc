//! Matches the send event of a message with its receive event.

use crate::decode::MessageKey;
use foldhash::HashMap;
use foldhash::quality::FixedState;
use std::hash::BuildHasher;

/// The send or the receive event of a message.
#[derive(Debug, Clone, Copy)]
pub struct Endpoint<T> {
    pub host: u32,
    pub time: i64,
    /// Caller-defined data.
    pub payload: T,
}

#[derive(Debug, Clone, Copy)]
pub struct Message<T> {
    pub sender: Endpoint<T>,
    pub receiver: Endpoint<T>,
}

/// An endpoint without a counterpart in this run.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct UnmatchedMessage {
    pub key_hash: u64,
    pub is_sent: bool,
}

struct PendingEndpoint<T> {
    is_sent: bool,
    endpoint: Endpoint<T>,
}

pub struct MessageMatcher<T> {
    pending: HashMap<MessageKey, Vec<PendingEndpoint<T>>>,
}

impl<T> Default for MessageMatcher<T> {
    fn default() -> Self {
        Self { pending: HashMap::default() }
    }
}

impl<T> MessageMatcher<T> {
    /// Returns the unmatched endpoints with the smallest key hashes. As in MinHash, the samples of
    /// two hosts that exchanged many messages overlap.
    pub fn sample_unmatched_messages(&self) -> Vec<UnmatchedMessage> {
        const MAX_SAMPLE_SIZE: usize = 64;
        let mut messages = Vec::new();
        for (key, endpoints) in &self.pending {
            let key_hash = FixedState::default().hash_one(key);
            for pending in endpoints {
                messages.push(UnmatchedMessage { key_hash, is_sent: pending.is_sent });
            }
        }
        messages.sort_unstable();
        messages.truncate(MAX_SAMPLE_SIZE);
        messages
    }

    /// Returns the message if `endpoint` completes one. While an endpoint is pending, duplicates from
    /// its host are ignored. A receive event may precede the send event only across hosts.
    pub fn add_endpoint(
        &mut self,
        key: MessageKey,
        is_sent: bool,
        endpoint: Endpoint<T>,
    ) -> Option<Message<T>> {
        let candidates = self.pending.entry(key).or_insert_with(|| Vec::with_capacity(1));
        let counterpart_index = candidates.iter().position(|pending| {
            pending.is_sent != is_sent
                && (pending.is_sent || pending.endpoint.host != endpoint.host)
        });
        let Some(counterpart_index) = counterpart_index else {
            let is_duplicate = candidates.iter().any(|pending| {
                pending.is_sent == is_sent && pending.endpoint.host == endpoint.host
            });
            if !is_duplicate {
                candidates.push(PendingEndpoint { is_sent, endpoint });
            }
            return None;
        };
        let counterpart = candidates.remove(counterpart_index).endpoint;
        if candidates.is_empty() {
            self.pending.remove(&key);
        }
        Some(if is_sent {
            Message { sender: endpoint, receiver: counterpart }
        } else {
            Message { sender: counterpart, receiver: endpoint }
        })
    }
}
