//! AMD's hipRTC, in a worker.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ffi::{OsString, c_char, c_int, c_void};
use std::path::Path;

use offloadkit_core::Error as CoreError;
use offloadkit_sys::function_table::function_table;
use offloadkit_sys::loaded_library::LoadedLibrary;

use super::{Replayed, Stage, device};
use crate::{Result, vendor};

/// A program or a link of AMD's.
pub type Object = *mut c_void;

function_table! {
    #[allow(non_snake_case, reason = "each is called as in hipRTC")]
    pub struct Functions {
        CreateProgram(*mut Object, *const c_char, *const c_char, c_int, *const *const c_char, *const *const c_char);
        DestroyProgram(*mut Object);
        AddNameExpression(Object, *const c_char);
        CompileProgram(Object, c_int, *const *const c_char);
        GetLoweredName(Object, *const c_char, *mut *const c_char);
        GetProgramLogSize(Object, *mut usize);
        GetProgramLog(Object, *mut u8);
        GetCodeSize(Object, *mut usize);
        GetCode(Object, *mut u8);
        GetBitcodeSize(Object, *mut usize);
        GetBitcode(Object, *mut u8);

        LinkCreate(u32, *const u32, *const usize, *mut Object);
        LinkAddFile(Object, u32, *const c_char, u32, *const u32, *const usize);
        LinkAddData(Object, u32, *const u8, usize, *const c_char, u32, *const u32, *const usize);
        LinkComplete(Object, *mut *const u8, *mut usize);
        LinkDestroy(Object);
    }
    optional {}
}

thread_local! {
    static LOADED: RefCell<BTreeMap<OsString, &'static Functions>> = const { RefCell::new(BTreeMap::new()) };
}

impl Stage {
    /// Lets `calls` use AMD's library, which takes the stage's GPU for the current one.
    pub(super) fn perform<T>(
        self,
        calls: impl FnOnce(&Functions) -> Result<T>,
    ) -> Result<Replayed<T>> {
        let functions = match LOADED.with_borrow(|loaded| loaded.get(&self.hiprtc).copied()) {
            Some(functions) => functions,
            None => self.load()?,
        };
        device::pretend(self.device, || calls(functions))
    }

    fn load(&self) -> Result<&'static Functions> {
        let path = Path::new(&self.hiprtc);
        // SAFETY: the user has installed or named this file as hipRTC, whose constructors are harmless.
        let library = unsafe { self.surroundings.open(path) }?;
        // SAFETY: the table has hipRTC's signatures, and `into_raw` keeps the library loaded for good.
        let functions = unsafe { Functions::bind(&library, |name| format!("hiprtc{name}")) };
        let functions = &*Box::leak(Box::new(functions.map_err(CoreError::unsupported)?));
        library.into_raw();

        // Its first object makes it open COMGR. For its run path to count, that call must be its own.
        let mut link = Object::default();
        // SAFETY: there are no options, and the link is destroyed only if it was made.
        unsafe {
            if (functions.LinkCreate)(0, [].as_ptr(), [].as_ptr(), &mut link)
                == super::status::SUCCESS
            {
                (functions.LinkDestroy)(link);
            }
        }
        let loaded = LoadedLibrary::find(&vendor::name_for_loader(path));
        device::stand_in_for_hip(
            &loaded.ok_or(CoreError::internal("the loader has lost hipRTC"))?,
        )?;
        LOADED.with_borrow_mut(|loaded| loaded.insert(self.hiprtc.clone(), functions));
        Ok(functions)
    }
}
