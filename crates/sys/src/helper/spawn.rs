//! A command that is prepared so far that starting it allocates nothing.

use std::ffi::{CString, OsStr, c_char, c_int};
use std::mem::MaybeUninit;
use std::os::fd::{AsRawFd, BorrowedFd};
use std::os::unix::ffi::OsStrExt;
use std::process::Command;
use std::{io, ptr};

/// Texts, and the list of them that `exec` takes.
struct TextList {
    pointers: Vec<*mut c_char>,
    _texts: Vec<CString>,
}

impl TextList {
    fn new(texts: impl Iterator<Item = Vec<u8>>) -> io::Result<Self> {
        let texts = texts.map(CString::new).collect::<Result<Vec<_>, _>>()?;
        let pointers = texts.iter().map(|text| text.as_ptr().cast_mut());
        Ok(Self {
            pointers: pointers.chain([ptr::null_mut()]).collect(),
            _texts: texts,
        })
    }
}

pub struct Spawn {
    arguments: TextList,
    environment: TextList,
    actions: libc::posix_spawn_file_actions_t,
    attributes: libc::posix_spawnattr_t,
}

impl Spawn {
    /// Takes the command's path, its arguments, and the variables that were set on it, and no others.
    pub fn new(
        command: &Command,
        input: BorrowedFd<'_>,
        output: BorrowedFd<'_>,
    ) -> io::Result<Self> {
        let words = [command.get_program()]
            .into_iter()
            .chain(command.get_args());
        let setting = |(name, value): (&OsStr, Option<&OsStr>)| {
            Some([name.as_bytes(), b"=", value?.as_bytes()].concat())
        };
        let mut spawn = Self {
            arguments: TextList::new(words.map(|word| word.as_bytes().into()))?,
            environment: TextList::new(command.get_envs().filter_map(setting))?,
            // SAFETY: zeros are what the C library's own initialisers store.
            actions: unsafe { MaybeUninit::zeroed().assume_init() },
            // SAFETY: likewise.
            attributes: unsafe { MaybeUninit::zeroed().assume_init() },
        };
        let streams = [
            (input, libc::STDIN_FILENO),
            (output, libc::STDOUT_FILENO),
            (output, libc::STDERR_FILENO),
        ];
        for (file, stream) in streams {
            // SAFETY: the actions are initialised.
            check(unsafe {
                libc::posix_spawn_file_actions_adddup2(&mut spawn.actions, file.as_raw_fd(), stream)
            })?;
        }
        // A group of its own keeps the terminal's signals from it.
        let own_group = libc::POSIX_SPAWN_SETPGROUP as _;
        // SAFETY: the attributes are initialised.
        check(unsafe { libc::posix_spawnattr_setflags(&mut spawn.attributes, own_group) })?;
        Ok(spawn)
    }

    pub fn run(&self) -> io::Result<libc::pid_t> {
        let arguments = &self.arguments.pointers;
        let environment = self.environment.pointers.as_ptr();
        let mut process = 0;
        // SAFETY: both lists hold C strings, and end with null.
        check(unsafe {
            libc::posix_spawn(
                &mut process,
                arguments[0],
                &self.actions,
                &self.attributes,
                arguments.as_ptr(),
                environment,
            )
        })?;
        Ok(process)
    }
}

impl Drop for Spawn {
    fn drop(&mut self) {
        // SAFETY: the actions are initialised, and are not used again.
        unsafe { libc::posix_spawn_file_actions_destroy(&mut self.actions) };
    }
}

fn check(error_number: c_int) -> io::Result<()> {
    match error_number {
        0 => Ok(()),
        _ => Err(io::Error::from_raw_os_error(error_number)),
    }
}
