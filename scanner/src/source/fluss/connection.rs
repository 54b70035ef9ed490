//! One TCP connection, with one call at a time on it.

use std::io;
use std::os::fd::AsRawFd;
use std::time::Duration;

use bytes::{Buf, BufMut, Bytes};
use prost::Message;
use socket2::SockRef;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;

use super::fault::{Fault, code};
use super::proto::{ApiVersion, ApiVersionsRequest, AuthenticateRequest, ErrorResponse, Request};
use crate::error::error;
use crate::range::Login;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_FRAME_BYTES: usize = 256 << 20;

const RESPONSE: u8 = 0;
const ERROR_RESPONSE: u8 = 1;
const SERVER_FAILURE: u8 = 2;

pub(super) struct Connection {
    address: String,
    socket: BufReader<TcpStream>,
    request_id: i32,
    /// What the server offers.
    versions: Vec<ApiVersion>,
}

impl Connection {
    pub(super) async fn open(address: &str, login: Option<&Login>) -> Result<Self, Fault> {
        let mut connection = Self::connect(address).await?;
        let Some(login) = login else { return Ok(connection) };
        let token = format!("\0{}\0{}", login.username, login.password.as_deref().unwrap_or_default());
        match connection.call(&AuthenticateRequest { protocol: "PLAIN".into(), token: token.into() }).await {
            Ok(_) => Ok(connection),
            // Fluss's own client ignores a user name unless it is told to use SASL.
            Err(Fault::Server { code: code::AUTHENTICATION, message })
                if !login.is_required && message.contains("server is 'PLAINTEXT'") =>
            {
                Self::connect(address).await
            }
            Err(fault) if login.password.is_none() && !fault.is_transient() => {
                Err(Login::no_password().into())
            }
            Err(fault) => Err(fault),
        }
    }

    async fn connect(address: &str) -> Result<Self, Fault> {
        let connect = tokio::time::timeout(CONNECT_TIMEOUT, TcpStream::connect(address));
        let socket = connect
            .await
            .unwrap_or_else(|elapsed| Err(elapsed.into()))
            .and_then(|socket| socket.set_nodelay(true).map(|()| socket))
            .map_err(|cause| Fault::Unreachable(format!("cannot connect to Fluss at {address}: {cause}")))?;
        let mut connection = Self {
            address: address.to_owned(),
            socket: BufReader::new(socket),
            request_id: 0,
            versions: Vec::new(),
        };

        let hello = ApiVersionsRequest {
            client_software_name: "laketail".into(),
            client_software_version: env!("CARGO_PKG_VERSION").into(),
        };
        connection.versions = connection.call(&hello).await?.api_versions;
        Ok(connection)
    }

    /// The newest version of the call that both sides know.
    fn version<R: Request>(&self) -> Result<i16, Fault> {
        let Some(offered) = self.versions.iter().find(|api| api.api_key == i32::from(R::API_KEY)) else {
            return Ok(0);
        };
        let version = offered.max_version.min(R::NEWEST_VERSION.into());
        if version < offered.min_version {
            let (address, key, oldest) = (&self.address, R::API_KEY, offered.min_version);
            return Err(error!(
                Unsupported,
                "Fluss at {address} needs version {oldest} of call {key}, which is newer than this reader"
            )
            .into());
        }
        Ok(version as i16)
    }

    /// After an error, or if the future is dropped, the connection must not be used again.
    pub(super) async fn call<R: Request>(&mut self, request: &R) -> Result<R::Response, Fault> {
        self.request_id = self.request_id.wrapping_add(1);
        let mut frame = Vec::new();
        frame.put_u32(8 + request.encoded_len() as u32);
        frame.put_i16(R::API_KEY);
        frame.put_i16(self.version::<R>()?);
        frame.put_i32(self.request_id);
        frame.extend(request.encode_to_vec());

        let reply = self.exchange(&frame).await.map_err(|cause| match cause.kind() {
            io::ErrorKind::InvalidData => Fault::malformed(format_args!("{} {cause}", self.address)),
            _ => Fault::Transient(format!("lost the connection to Fluss at {}: {cause}", self.address)),
        })?;
        decode_reply::<R>(reply, self.request_id, &self.address)
    }

    async fn exchange(&mut self, frame: &[u8]) -> io::Result<Bytes> {
        self.socket.write_all(frame).await?;
        let length = self.socket.read_u32().await? as usize;
        if length > MAX_FRAME_BYTES {
            let message =
                format!("sent a frame of {length} bytes, over the limit of 256 MiB; is it a Fluss server?");
            return Err(io::Error::new(io::ErrorKind::InvalidData, message));
        }
        let mut reply = Vec::with_capacity(length).limit(length);
        let buffered = self.socket.buffer().len().min(length);
        reply.put_slice(&self.socket.buffer()[..buffered]);
        self.socket.consume(buffered);
        if reply.has_remaining_mut() {
            read_in_large_steps(self.socket.get_ref(), &mut reply).await?;
        }
        Ok(reply.into_inner().into())
    }
}

pub(super) fn decode_reply<R: Request>(
    mut reply: Bytes,
    request_id: i32,
    address: &str,
) -> Result<R::Response, Fault> {
    let kind = reply.try_get_u8().map_err(Fault::malformed)?;
    if kind != SERVER_FAILURE && reply.try_get_i32().map_err(Fault::malformed)? != request_id {
        return Err(Fault::malformed(format_args!("{address} answered another request")));
    }
    match kind {
        RESPONSE => R::Response::decode(reply).map_err(Fault::malformed),
        ERROR_RESPONSE | SERVER_FAILURE => {
            let error = ErrorResponse::decode(reply).map_err(Fault::malformed)?;
            Err(Fault::server(error.error_code, error.error_message.as_deref()))
        }
        _ => Err(Fault::malformed(format_args!("unknown frame type {kind}"))),
    }
}

/// Fills `reply`. Being woken for every packet of a fetch costs more than copying it, and takes the
/// core from the thread that decodes, so the kernel is told to wait until much has arrived.
/// On one core, a log of 2M rows then takes 126 ms, not 195.
async fn read_in_large_steps(socket: &TcpStream, reply: &mut impl BufMut) -> io::Result<()> {
    // Old kernels would wait for ever for more than the receive buffer can hold.
    let step = SockRef::from(socket).recv_buffer_size()? / 4;
    while reply.has_remaining_mut() {
        wake_at(socket, reply.remaining_mut().min(step))?;
        socket.readable().await?;
        match socket.try_read_buf(reply) {
            Ok(0) => return Err(io::ErrorKind::UnexpectedEof.into()),
            Err(error) if error.kind() != io::ErrorKind::WouldBlock => return Err(error),
            _ => {}
        }
    }
    wake_at(socket, 1)
}

fn wake_at(socket: &TcpStream, bytes: usize) -> io::Result<()> {
    let bytes = bytes as libc::c_int;
    let (value, size) = ((&raw const bytes).cast(), size_of_val(&bytes) as libc::socklen_t);
    // SAFETY: the descriptor is open, and the option takes the one `int` that `value` points to.
    match unsafe { libc::setsockopt(socket.as_raw_fd(), libc::SOL_SOCKET, libc::SO_RCVLOWAT, value, size) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}
