//! `liblaketail.so`: the doors through which other languages reach the scanner. A door only translates.

mod adbc;
mod arguments;
mod c;
mod guard;
mod home;
mod hooks;
mod jni;
mod stream;
