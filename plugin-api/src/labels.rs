//! The string table of a run, which all the threads of a job share.

use crate::Label;
use foldhash::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// A handle to the labels of the current run, from [`Job::labels`](crate::Job::labels).
#[derive(Debug, Clone, Default)]
pub struct Labels(Arc<Mutex<Table>>);

#[derive(Debug, Default)]
struct Table {
    texts: Vec<Arc<str>>,
    shared: HashMap<Arc<str>, Label>,
}

impl Table {
    fn push(&mut self, text: Arc<str>) -> Label {
        self.texts.push(text);
        Label(self.texts.len() as u32 - 1)
    }
}

impl Labels {
    fn table(&self) -> MutexGuard<'_, Table> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The label for a text. Equal texts share one.
    pub fn label(&self, text: &str) -> Label {
        let mut table = self.table();
        table.shared.get(text).copied().unwrap_or_else(|| {
            let text = Arc::<str>::from(text);
            let label = table.push(text.clone());
            table.shared.insert(text, label);
            label
        })
    }

    /// A label for something whose name is known only later, such as a thread.
    pub fn reserve(&self) -> Label {
        self.table().push(Arc::default())
    }

    /// Gives a reserved label its text.
    pub fn name(&self, reserved: Label, text: &str) {
        if let Some(slot) = self.table().texts.get_mut(reserved.0 as usize) {
            *slot = text.into();
        }
    }

    /// The text of a label. It is empty if the label is another run's.
    pub fn text(&self, label: Label) -> Arc<str> {
        self.table().texts.get(label.0 as usize).cloned().unwrap_or_default()
    }

    pub(crate) fn texts(&self) -> Vec<Arc<str>> {
        self.table().texts.clone()
    }
}
