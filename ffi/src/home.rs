//! Where the library itself is installed, and the host that its settings describe.

use std::ffi::{CStr, OsStr, c_void};
use std::mem::MaybeUninit;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use scanner::process::PerProcess;
use scanner::sync::Mutex;
use scanner::{Error, ErrorKind, Host, Result, Settings};

/// The process's one host for doors whose caller cannot make one. Bad settings are read again next time.
pub(crate) fn shared_host() -> Result<Host> {
    static HOST: PerProcess<Mutex<Option<Host>>> = PerProcess::new();
    let mut host = HOST.get().lock();
    match &*host {
        Some(host) => Ok(host.clone()),
        None => Ok(host.insert(Host::new(Settings::load(&library_folder()?)?)?).clone()),
    }
}

/// Where `laketail.toml` is looked for: the folder of this library, or of the program that it is linked into.
pub(crate) fn library_folder() -> Result<PathBuf> {
    // SAFETY: it only reads.
    let program_headers = unsafe { libc::getauxval(libc::AT_PHDR) };
    let own = file_holding(library_folder as *const c_void);
    // The loader knows a program only by `argv[0]`, which need not be its path.
    let is_program = own == file_holding(std::ptr::without_provenance(program_headers as usize));
    let file = if is_program { std::env::current_exe().ok() } else { own };
    let folder = file.and_then(|file| Some(std::path::absolute(file).ok()?.parent()?.to_owned()));
    folder.ok_or_else(|| Error::new(ErrorKind::Internal, "cannot tell where liblaketail.so is"))
}

fn file_holding(address: *const c_void) -> Option<PathBuf> {
    let mut info = MaybeUninit::<libc::Dl_info>::zeroed();
    // SAFETY: `info` is valid for writing and valid when zeroed. If `dladdr` names a file, the name is
    // a C string that lives as long as that file is loaded.
    unsafe {
        libc::dladdr(address, info.as_mut_ptr());
        let name = info.assume_init().dli_fname;
        (!name.is_null()).then(|| OsStr::from_bytes(CStr::from_ptr(name).to_bytes()).into())
    }
}
