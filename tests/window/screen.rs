//! An X server with the application on it.

use crate::driver::Driver;
use egui::Rect;
use runlens_test_support::{CommandOutput, Sandbox, wait_until};
use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

pub struct Screen {
    server: Child,
    /// The id of its process.
    application: String,
    display: String,
}

impl Screen {
    /// `command` is the application, or something that starts it.
    pub fn start(sandbox: &Sandbox, mut command: Command) -> Self {
        let arguments =
            ["-displayfd", "1", "-screen", "0", "1440x900x24", "-nolisten", "tcp", "-noreset"];
        let mut server = Command::new("Xvfb")
            .args(arguments)
            .stdout(Stdio::piped())
            .spawn()
            .expect("Xvfb is not installed");
        let number = BufReader::new(server.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        let display = format!(":{number}");
        // With no session bus and no dialog tool on the path, no file dialog can appear.
        command
            .env("DISPLAY", &display)
            .env("WINIT_X11_SCALE_FACTOR", "1")
            .env("PATH", sandbox.path("bin"));
        let mut starter = command.env("DBUS_SESSION_BUS_ADDRESS", "disabled:").spawn().unwrap();
        std::thread::spawn(move || starter.wait());
        let mut screen = Self { server, application: String::new(), display };
        let search =
            || screen.tool("xdotool", &["search", "--onlyvisible", "--name", "RunLens$"]).stdout;
        wait_until("the window is mapped", || !search().is_empty());
        let window = search();
        screen.application =
            screen.tool("xdotool", &["getwindowpid", window.trim()]).assert_success().trim().into();
        screen.xdotool(&["windowfocus", window.trim()]);
        screen
    }

    fn tool(&self, program: &str, arguments: &[&str]) -> CommandOutput {
        CommandOutput::capture(Command::new(program).env("DISPLAY", &self.display).args(arguments))
    }

    fn xdotool(&self, arguments: &[&str]) {
        self.tool("xdotool", arguments).assert_success();
        self.rest();
    }

    /// Xvfb has no accessibility bus, so a twin of the window under egui_kittest says where the control
    /// is, and gets the same input.
    pub fn click(&self, headless_driver: &mut Driver, name: &str) {
        let at = headless_driver.rect(name).center();
        self.xdotool(&["mousemove", &(at.x as i32).to_string(), &(at.y as i32).to_string()]);
        self.xdotool(&["click", "1"]);
        headless_driver.click(name);
    }

    pub fn press(&self, keys: &str) {
        self.xdotool(&["key", keys]);
    }

    pub fn type_text(&self, text: &str) {
        self.xdotool(&["type", text]);
    }

    pub fn get_title(&self) -> String {
        self.tool("xdotool", &["getwindowfocus", "getwindowname"]).assert_success().trim().into()
    }

    pub fn enter(&self, headless_driver: &mut Driver, text: &str) {
        self.type_text(text);
        self.press("Return");
        headless_driver.enter(text);
        headless_driver.wait_until_idle();
    }

    /// Presses keys that make the application write more than so many bytes to a file, at which the
    /// kernel kills it.
    pub fn press_and_wait_for_kill(&self, keys: &str, bytes: usize) {
        self.tool(
            "prlimit",
            &["--pid", &self.application, "--core=0", &format!("--fsize={bytes}")],
        )
        .assert_success();
        self.press_and_wait_for_exit(keys);
    }

    pub fn press_and_wait_for_exit(&self, keys: &str) {
        self.tool("xdotool", &["key", keys]).assert_success();
        let process = std::path::Path::new("/proc").join(&self.application);
        wait_until("the application has exited", || !process.exists());
    }

    pub fn executable(&self) -> std::path::PathBuf {
        std::fs::read_link(format!("/proc/{}/exe", self.application)).unwrap()
    }

    /// How often the window's thread has gone to sleep. It does so after every frame.
    pub fn context_switches(&self) -> String {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.application)).unwrap();
        status.lines().filter(|line| line.contains("ctxt_switches")).collect()
    }

    /// Waits until the window has drawn nothing for a while. A job would make it draw progress.
    pub fn rest(&self) {
        wait_until("the window rests", || {
            let before = self.context_switches();
            std::thread::sleep(Duration::from_millis(800));
            self.context_switches() == before
        });
    }

    /// The share of an area's pixels that are neither background nor text.
    pub fn measure_colored_fraction(&self, area: Rect) -> f32 {
        let crop = format!(
            "{:.0}x{:.0}+{:.0}+{:.0}",
            area.width(),
            area.height(),
            area.left(),
            area.top()
        );
        let image = self
            .tool(
                "import",
                &["-window", "root", "-crop", &crop, "-depth", "8", "-compress", "none", "ppm:-"],
            )
            .assert_success();
        let values: Vec<u8> =
            image.split_whitespace().skip(4).map(|value| value.parse().unwrap()).collect();
        let is_coloured =
            |pixel: &&[u8]| pixel.iter().max().unwrap() - pixel.iter().min().unwrap() > 30;
        values.chunks(3).filter(is_coloured).count() as f32 / (values.len() / 3) as f32
    }

    pub fn clipboard(&self) -> String {
        self.tool("xclip", &["-out", "-selection", "clipboard"]).stdout
    }

    /// Keeps a screenshot under `target/tmp`, for whoever looks into a failure.
    pub fn save(&self, name: &str) {
        self.tool(
            "import",
            &["-window", "root", &format!("{}/{name}.png", env!("CARGO_TARGET_TMPDIR"))],
        )
        .assert_success();
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        self.tool("sh", &["-c", "kill -9 $0", &self.application]);
        let _ = self.server.kill();
        let _ = self.server.wait();
    }
}
