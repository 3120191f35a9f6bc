//! Each way to install, outside the checkout, started through its desktop entry under Xvfb.
//! `packaging/build` must have run.

#[path = "../ui/driver.rs"]
mod driver;
#[allow(dead_code, reason = "the suite of the window uses the rest")]
#[path = "../window/screen.rs"]
mod screen;

use driver::Driver;
use runlens_test_support::{CommandOutput, Sandbox, repository, wait_until};
use screen::Screen;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

fn sandbox() -> Sandbox {
    Sandbox::new(env!("CARGO_BIN_EXE_runlens"))
}

fn package(ending: &str) -> PathBuf {
    let files = repository().join("target/packages").read_dir().expect("run packaging/build first");
    files
        .map(|file| file.unwrap().path())
        .find(|path| path.to_str().unwrap().ends_with(ending))
        .unwrap()
}

#[track_caller]
fn run(sandbox: &Sandbox, program: impl AsRef<OsStr>, arguments: &[&dyn AsRef<OsStr>]) -> String {
    CommandOutput::capture(sandbox.create_command(program).args(arguments)).assert_success()
}

/// `root` holds the desktop's `applications` and `mime`.
fn compare_a_sample(sandbox: &Sandbox, root: &Path, executable: &Path) {
    let entry = root.join("applications/runlens.desktop");
    assert_eq!(run(sandbox, "desktop-file-validate", &[&entry]), "");
    assert!(root.join("icons/hicolor/128x128/apps/runlens.png").is_file());
    run(sandbox, "update-mime-database", &[&root.join("mime")]);
    let mut info = sandbox.create_command("gio");
    info.env("XDG_DATA_DIRS", root)
        .arg("info")
        .arg(repository().join("tests/workspaces/format-1.runlens"));
    assert!(
        CommandOutput::capture(&mut info)
            .assert_success()
            .contains("application/x-runlens-workspace")
    );

    let mut launch = sandbox.create_command("/usr/bin/gio");
    launch.arg("launch").arg(entry).current_dir("/");
    let (mut headless_driver, screen) =
        (Driver::start(sandbox, &[]), Screen::start(sandbox, launch));
    assert_eq!(screen.executable(), executable);
    for name in [
        "A buffer kept, or mapped anew",
        "Compare",
        "Copy the table as shown, up to a million rows",
    ] {
        screen.click(&mut headless_driver, name);
        headless_driver.wait_until_idle();
    }
    wait_until("the clipboard holds the comparison", || {
        screen.clipboard().contains("\npage-faults\t")
    });
}

#[test]
fn deb_package_works() {
    let (sandbox, deb) = (sandbox(), package(".deb"));
    let depends = run(&sandbox, "dpkg-deb", &[&"--field", &deb, &"Depends"]);
    assert!(
        ["libc6 (>=", "libegl1", "libxkbcommon-x11-0"].iter().all(|name| depends.contains(name)),
        "{depends}"
    );
    run(&sandbox, "dpkg-deb", &[&"--extract", &deb, &"root"]);
    let licences =
        std::fs::read_to_string(sandbox.path("root/usr/share/doc/runlens/licences/libraries.yaml"))
            .unwrap();
    assert!(
        licences.contains("package_name: egui\n")
            && licences.contains("Permission is hereby granted")
    );
    std::os::unix::fs::symlink("root/usr/bin", sandbox.path("bin")).unwrap();
    compare_a_sample(
        &sandbox,
        &sandbox.path("root/usr/share"),
        &sandbox.path("root/usr/bin/runlens"),
    );
}

#[test]
fn archive_works_in_directory_with_special_characters() {
    let (sandbox, directory) = (sandbox(), "my \"apps\" $HOME é");
    std::fs::create_dir(sandbox.path(directory)).unwrap();
    run(
        &sandbox,
        "tar",
        &[&"-xf", &package(".tar.gz"), &"--strip-components=1", &"-C", &directory],
    );
    let executable = sandbox.path(directory).join("bin/runlens");
    run(&sandbox, &executable, &[&"menu-entry"]);
    compare_a_sample(&sandbox, &sandbox.path("data"), &executable);
    run(&sandbox, &executable, &[&"menu-entry", &"--remove"]);
    assert!(!sandbox.path("data/applications/runlens.desktop").exists());
}

/// It installs from a commit of the files as they are now, and reuses the libraries that are compiled already.
#[test]
fn cargo_install() {
    let sandbox = sandbox();
    let (url, tree) = (format!("file://{}", sandbox.path("git").display()), repository());
    run(&sandbox, "git", &[&"init", &"--bare", &"git"]);
    for words in [
        "add --all",
        "-c user.name=test -c user.email=test commit --no-verify --no-gpg-sign -m test",
    ] {
        let mut git = sandbox.create_command("git");
        CommandOutput::capture(
            git.env("GIT_DIR", sandbox.path("git"))
                .env("GIT_WORK_TREE", tree)
                .args(words.split(' ')),
        )
        .assert_success();
    }
    let target = Path::new(env!("CARGO_TARGET_TMPDIR")).join("install");
    let built = sandbox.executable.parent().unwrap();
    // Cargo would take the crates of an earlier commit for current.
    _ = std::fs::remove_dir_all(&target);
    std::fs::create_dir_all(&target).unwrap();
    run(&sandbox, "cp", &[&"-a", &built, &target]);
    let profile = if cfg!(debug_assertions) { "--profile=dev" } else { "--profile=release" };
    run(
        &sandbox,
        env!("CARGO"),
        &[
            &"install",
            &"--locked",
            &profile,
            &"--git",
            &url,
            &"--root",
            &"root",
            &"--target-dir",
            &target,
        ],
    );
    let executable = sandbox.path("root/bin/runlens");
    run(&sandbox, &executable, &[&"menu-entry"]);
    compare_a_sample(&sandbox, &sandbox.path("data"), &executable);
}
