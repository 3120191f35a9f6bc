//! An analysis of all the compared runs that runs only while its panel is open.

use crate::comparison::ComparisonKey;
use egui::{Frame, Margin, Panel, Ui};
use runlens_plugin_api::schema::REPORT;
use runlens_plugin_api::{Analysis, Params};
use runlens_run::Run;
use runlens_table::TableSource;
use runlens_views::form::{Edit, FormView};
use runlens_views::task::AsyncMemo;
use runlens_views::text::TextView;
use runlens_views::{icons, widgets};

#[derive(Default)]
pub struct OnDemandAnalysisView {
    params: Params,
    form: FormView,
    result: AsyncMemo<(ComparisonKey, String, Params), Run>,
    text: TextView,
}

impl OnDemandAnalysisView {
    /// Draws the analysis's parameter form beside its report.
    pub fn ui(&mut self, ui: &mut Ui, key: &ComparisonKey, analysis: &Analysis) {
        let frame = Frame::new().inner_margin(Margin::symmetric(10, 6));
        Panel::right("form").exact_size(230.0).resizable(false).frame(frame).show(ui, |ui| {
            match self.form.ui(ui, &analysis.params, &self.params, None) {
                Some(Edit::Set(name, value)) => drop(self.params.0.insert(name, value)),
                Some(Edit::Reset(name)) => drop(self.params.0.remove(&name)),
                Some(Edit::Add(..) | Edit::PickFile(_)) | None => {}
            }
        });
        let key = (key.clone(), analysis.name.clone(), self.params.clone());
        self.result.update(ui.ctx(), key, usize::MAX, |(key, name, params), task_context| {
            key.engine.0.run_joint_analysis(name, &key.list_named_runs(), &[], params, task_context)
        });
        match self.result.value().map(|result| result.as_ref().map(|run| run.get_table(REPORT))) {
            Some(Ok(Some(lines))) if lines.rows() > 0 => self.text.ui(ui, lines),
            Some(Ok(_)) => {
                widgets::empty_state_ui(ui, icons::TRAY, "This analysis wrote no report")
            }
            Some(Err(error)) => widgets::empty_state_ui(ui, icons::WARNING, &error.to_string()),
            None => widgets::empty_state_ui(ui, icons::SCALES, "Analysing…"),
        }
    }

    pub fn is_busy(&self) -> bool {
        self.result.is_pending()
    }
}
