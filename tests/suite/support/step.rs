//! Running one program as a step of a test. A step that fails or hangs is named in the test's
//! failure.

use std::ffi::OsStr;
use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use rustix::process::{Pid, Resource, Rlimit, Signal, kill_process, kill_process_group, setrlimit};

use super::paths::{PEERS_FOLDER, in_repository};
use super::{Finished, Scratch};

/// Far more than any step needs on a busy machine: it only keeps a hang from stopping the whole
/// suite.
const TIME_LIMIT: Duration = Duration::from_secs(900);

/// For a step that builds the whole project, perhaps while other tests do so too.
pub const BUILD_TIME_LIMIT: Duration = Duration::from_secs(3600);

const TIME_TO_DIE: Duration = Duration::from_secs(10);

/// Makes a bad access or a leak an error, and prints nothing else.
const VALGRIND_FLAGS: [&str; 6] = [
    "--quiet",
    "--fair-sched=yes",
    "--error-exitcode=9",
    "--leak-check=full",
    "--show-leak-kinds=definite,indirect",
    "--errors-for-leak-kinds=definite,indirect",
];

/// A program that is about to run in a scratch folder.
#[must_use]
pub struct Step {
    command: Command,
    input: Vec<u8>,
    time_limit: Duration,
}

/// A step that has been started.
#[must_use]
pub struct Running {
    command_line: String,
    child: Child,
    time_limit: Duration,
}

impl Scratch {
    /// Prepares to run `program` here. Our commands come first on the path, and no compile is
    /// forwarded or cached.
    pub fn step(&self, program: &str) -> Step {
        let mut command = Command::new(program);
        command.current_dir(self.path(""));
        command.env("PATH", self.search_path());
        command.env("AMD_COMGR_CACHE", "0");
        command.env("OFFLOADKIT_CACHE_DIR", self.path("cache"));
        command.env("OFFLOADKIT_PEERS", &*PEERS_FOLDER);
        command.env("OFFLOADKIT_VENDOR_COMGR", "");
        command.stdin(Stdio::null());
        command.stdout(Stdio::piped());
        command.stderr(Stdio::piped());
        // So that a time-out can end its children too.
        command.process_group(0);
        Step {
            command,
            input: Vec::new(),
            time_limit: TIME_LIMIT,
        }
    }

    /// Prepares to run a program with its first arguments, given as one line. The line is only
    /// split at spaces, as by [`Step::words`]: there is no shell.
    pub fn command(&self, line: &str) -> Step {
        let (program, arguments) = line.split_once(' ').unwrap_or((line, ""));
        self.step(program).words(arguments)
    }

    /// Prepares to run our command.
    pub fn offloadkit(&self, arguments: &[&str]) -> Step {
        self.step("offloadkit").args(arguments)
    }

    /// Prepares to run `program` on Debian unstable's loader and libraries, which AMD's libraries
    /// need. The folders in the variable `EXTRA_LIB` are searched first.
    pub fn on_sid(&self, program: &str) -> Step {
        let peers = in_repository("scripts/peers");
        self.step(&peers).args(&["run", program])
    }

    /// Prepares to run `program` under Valgrind.
    pub fn valgrind(&self, program: &str) -> Step {
        self.step("valgrind").args(&VALGRIND_FLAGS).arg(program)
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

    /// Adds each word as an argument. Pass an absolute path with [`Step::arg`]: it may hold a
    /// space.
    pub fn words(mut self, words: &str) -> Self {
        self.command.args(words.split_whitespace());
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

    /// Runs the step in a folder under the scratch folder.
    pub fn in_folder(mut self, folder: &str) -> Self {
        let folder = self.command.get_current_dir().unwrap().join(folder);
        self.command.current_dir(folder);
        self
    }

    /// Feeds these bytes to the program through a pipe.
    pub fn stdin(mut self, input: impl Into<Vec<u8>>) -> Self {
        self.command.stdin(Stdio::piped());
        self.input = input.into();
        self
    }

    /// Sends the output to a file or a pipe, instead of collecting it.
    pub fn stdout_to(mut self, destination: impl Into<Stdio>) -> Self {
        self.command.stdout(destination);
        self
    }

    /// Caps a resource of the program's, as `ulimit` does. Sizes are in bytes.
    pub fn limit(mut self, resource: Resource, most: u64) -> Self {
        let limit = Rlimit {
            current: Some(most),
            maximum: Some(most),
        };
        let apply = move || setrlimit(resource, limit).map_err(io::Error::from);
        // SAFETY: the closure makes one system call, and neither allocates nor locks.
        unsafe { self.command.pre_exec(apply) };
        self
    }

    /// Replaces the usual time limit.
    pub fn within(mut self, time_limit: Duration) -> Self {
        self.time_limit = time_limit;
        self
    }

    /// Starts the step, and does not wait for it.
    #[track_caller]
    pub fn start(mut self) -> Running {
        let command_line = self.command_line();
        let mut child = match self.command.spawn() {
            Ok(child) => child,
            Err(error) => panic!("cannot start `{command_line}`: {error}"),
        };
        if let Some(mut pipe) = child.stdin.take() {
            // On a thread, since the program may print before it reads. It may also stop reading
            // early, so a failed write is no error.
            thread::spawn(move || pipe.write_all(&self.input));
        }
        Running {
            command_line,
            child,
            time_limit: self.time_limit,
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

    /// Runs the step, which must exit with `code` and have `message` in its stderr.
    #[track_caller]
    pub fn fails(self, code: i32, message: &str) -> Finished {
        self.run().with_code(code).with_stderr_containing(message)
    }

    /// Runs a step that must succeed, and gives what it printed.
    #[track_caller]
    pub fn stdout(self) -> String {
        self.succeeds().stdout
    }

    /// Runs a step that must succeed and print JSON.
    #[track_caller]
    pub fn json(self) -> serde_json::Value {
        self.succeeds().json()
    }

    fn command_line(&self) -> String {
        let mut line = self.command.get_program().display().to_string();
        for argument in self.command.get_args() {
            line.push(' ');
            line.push_str(&argument.to_string_lossy());
        }
        line
    }
}

impl Running {
    /// Sends a signal to the program, but not to its children.
    pub fn send(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    /// Waits for the step to end. Past its time limit, ends it and fails the test.
    #[track_caller]
    pub fn wait(self) -> Finished {
        let group = Pid::from_child(&self.child);
        let (sender, receiver) = mpsc::channel();
        thread::spawn(move || sender.send(self.child.wait_with_output()));
        let Ok(output) = receiver.recv_timeout(self.time_limit) else {
            kill_process_group(group, Signal::KILL).unwrap();
            let complaint = format!("did not end within {:?}", self.time_limit);
            // What it printed may show where it hung. A child that left the group could keep the
            // pipes open, so this wait is short too.
            match receiver.recv_timeout(TIME_TO_DIE) {
                Ok(Ok(output)) => {
                    panic!("{complaint}: {}", Finished::new(self.command_line, output))
                }
                _ => panic!("{complaint}: `{}`", self.command_line),
            }
        };
        Finished::new(self.command_line, output.unwrap())
    }
}
