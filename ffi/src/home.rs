//! Where the library itself is installed, and the host that its settings describe.

use std::ffi::{CStr, OsStr};
use std::mem::MaybeUninit;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use parking_lot::Mutex;
use scanner::{Error, ErrorKind, Host, Result, Settings};

/// The process's one host for doors whose caller cannot make one. Bad settings are read again next time.
pub(crate) fn shared_host() -> Result<Host> {
    static HOST: Mutex<Option<Host>> = Mutex::new(None);
    let mut host = HOST.lock();
    match &*host {
        Some(host) => Ok(host.clone()),
        None => Ok(host.insert(Host::new(Settings::load(&library_folder()?)?)?).clone()),
    }
}

/// The folder that holds this library, where `laketail.toml` is looked for.
pub(crate) fn library_folder() -> Result<PathBuf> {
    let mut info = MaybeUninit::<libc::Dl_info>::zeroed();
    // SAFETY: `info` is valid for writing and valid when zeroed. If `dladdr` names a file, the name is
    // a C string that lives as long as the library is loaded.
    let file = unsafe {
        libc::dladdr(library_folder as *const libc::c_void, info.as_mut_ptr());
        let name = info.assume_init().dli_fname;
        (!name.is_null()).then(|| Path::new(OsStr::from_bytes(CStr::from_ptr(name).to_bytes())))
    };
    let folder = file.and_then(|file| Some(std::path::absolute(file).ok()?.parent()?.to_owned()));
    folder.ok_or_else(|| Error::new(ErrorKind::Internal, "cannot tell where liblaketail.so is"))
}
