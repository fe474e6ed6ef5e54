//! Running one program as a step of a test. A step that fails or hangs is named in the test's failure.

use std::ffi::OsStr;
use std::fmt;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process_group};

use super::Scratch;
use super::paths::PEERS_FOLDER;

/// Far more than any step needs on a busy machine: it only keeps a hang from stopping the whole suite.
const TIME_LIMIT: Duration = Duration::from_secs(900);

/// A program that is about to run in a scratch folder.
#[must_use]
pub struct Step {
    command: Command,
}

/// A step that has been started.
#[must_use]
pub struct Running {
    command_line: String,
    child: Child,
}

/// What a step did.
pub struct Finished {
    command_line: String,
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
}

impl Scratch {
    /// Prepares to run `program` here. Our commands come first on the path, and no compile is forwarded or cached.
    pub fn step(&self, program: &str) -> Step {
        let path = format!("{}:{}", self.links(), std::env::var("PATH").unwrap());
        let mut command = Command::new(program);
        command.current_dir(self.path(""));
        command.env("PATH", path);
        command.env("AMD_COMGR_CACHE", "0");
        command.env("OFFLOADKIT_CACHE_DIR", self.path("cache"));
        command.env("OFFLOADKIT_PEERS", &*PEERS_FOLDER);
        command.env("OFFLOADKIT_VENDOR_COMGR", "");
        command.stdin(Stdio::null());
        command.stdout(Stdio::piped());
        command.stderr(Stdio::piped());
        // So that a time-out can end its children too.
        command.process_group(0);
        Step { command }
    }

    /// Prepares to run our command.
    pub fn offloadkit(&self, arguments: &[&str]) -> Step {
        self.step("offloadkit").args(arguments)
    }
}

impl Step {
    pub fn arg(mut self, argument: impl AsRef<OsStr>) -> Self {
        self.command.arg(argument);
        self
    }

    pub fn args(mut self, arguments: &[&str]) -> Self {
        self.command.args(arguments);
        self
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    pub fn without_env(mut self, name: &str) -> Self {
        self.command.env_remove(name);
        self
    }

    #[track_caller]
    pub fn start(mut self) -> Running {
        let arguments: Vec<_> = self
            .command
            .get_args()
            .map(OsStr::to_string_lossy)
            .collect();
        let command_line = format!(
            "{} {}",
            self.command.get_program().display(),
            arguments.join(" ")
        );
        match self.command.spawn() {
            Ok(child) => Running {
                command_line,
                child,
            },
            Err(error) => panic!("cannot start `{command_line}`: {error}"),
        }
    }

    /// Runs the step, whatever its exit code.
    #[track_caller]
    pub fn run(self) -> Finished {
        self.start().wait()
    }

    /// Runs the step, which must exit with 0.
    #[track_caller]
    pub fn succeeds(self) -> Finished {
        self.run().with_code(0)
    }

    /// Runs a step that must succeed and print JSON.
    #[track_caller]
    pub fn json(self) -> serde_json::Value {
        let finished = self.succeeds();
        match serde_json::from_str(&finished.stdout) {
            Ok(value) => value,
            Err(error) => panic!("expected JSON ({error}) from {finished}"),
        }
    }
}

impl Running {
    #[track_caller]
    pub fn wait(self) -> Finished {
        let group = Pid::from_child(&self.child);
        let (sender, receiver) = mpsc::channel();
        std::thread::spawn(move || sender.send(self.child.wait_with_output()));
        let Ok(output) = receiver.recv_timeout(TIME_LIMIT) else {
            kill_process_group(group, Signal::KILL).unwrap();
            panic!("`{}` did not end within {TIME_LIMIT:?}", self.command_line);
        };
        let output = output.unwrap();
        Finished {
            command_line: self.command_line,
            status: output.status,
            stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
            stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
        }
    }
}

impl Finished {
    /// Requires this exit code.
    #[track_caller]
    pub fn with_code(self, code: i32) -> Self {
        assert!(
            self.status.code() == Some(code),
            "expected exit code {code} from {self}"
        );
        self
    }
}

impl fmt::Display for Finished {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        writeln!(out, "`{}` ({})", self.command_line, self.status)?;
        writeln!(out, "--- stdout\n{}", self.stdout)?;
        writeln!(out, "--- stderr\n{}", self.stderr)
    }
}
