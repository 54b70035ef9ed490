//! A host's clients for local files, S3 and OSS, kept for their connections.

use std::sync::Arc;
use std::time::Duration;

use crate::host::{Cache, Caches, Lifetime};
use crate::sync::Mutex;
use opendal::{Configurator, HttpTransporter, OperationContext, Operator};
use opendal_http_transport_reqwest::ReqwestTransport;
use opendal_service_fs::Fs;
use opendal_service_oss::OssConfig;
use opendal_service_s3::S3Config;

use super::location::{Location, Store};
use crate::error::{Result, bail, error};
use crate::range::StorageOptions;

const KEEP_UNUSED: Duration = Duration::from_secs(60);

pub(crate) struct StorageClients {
    /// The host's own, not one for the process: its connections work only on the host's I/O threads.
    http: Mutex<Option<HttpTransporter>>,
    /// By store, bucket and options.
    operators: Arc<Cache<(Store, String, StorageOptions), Operator>>,
}

impl StorageClients {
    pub(crate) fn new(caches: &Caches) -> Arc<Self> {
        Arc::new(Self {
            http: Mutex::default(),
            operators: caches.add(Cache::new(Lifetime::SinceLastUse(KEEP_UNUSED))),
        })
    }

    pub(super) fn get(&self, location: &Location<'_>, options: StorageOptions) -> Result<Operator> {
        let Location { store, bucket, .. } = *location;
        let new = || {
            Ok(match store {
                Store::Local => Operator::new(Fs::default().root("/"))?,
                Store::S3 => {
                    Operator::new(s3(&options).into_builder().bucket(bucket))?.with_context(self.http()?)
                }
                Store::Oss => {
                    Operator::new(oss(&options)?.into_builder().bucket(bucket))?.with_context(self.http()?)
                }
            })
        };
        let operator = self.operators.slot((store, bucket.to_owned(), options.clone())).get_or_make(new)?;
        Ok(Operator::clone(&operator))
    }

    fn http(&self) -> Result<OperationContext> {
        let mut http = self.http.lock();
        let transport = match &*http {
            Some(transport) => transport.clone(),
            None => {
                let builder =
                    reqwest::Client::builder().user_agent(concat!("laketail/", env!("CARGO_PKG_VERSION")));
                let client = builder.build().map_err(|cause| {
                    error!(
                        Unavailable,
                        "S3 and OSS need the host's certificates; install ca-certificates, or set SSL_CERT_FILE ({cause})"
                    )
                })?;
                http.insert(HttpTransporter::new(ReqwestTransport::new(client))).clone()
            }
        };
        Ok(OperationContext::new().with_http_transport(transport))
    }
}

fn s3(options: &StorageOptions) -> S3Config {
    let text = |name: &str| options.get(name).map(str::to_owned);
    let is_set = |name: &str| options.get(name).is_some_and(|value| value.eq_ignore_ascii_case("true"));
    let variable = |name: &str| std::env::var(name).ok().filter(|value| !value.trim().is_empty());
    let mut config = S3Config::default();
    config.endpoint = text("s3.endpoint");
    config.region =
        text("s3.region").or_else(|| variable("AWS_REGION")).or_else(|| variable("AWS_DEFAULT_REGION"));
    // As in Hadoop's client, an endpoint that is given needs no region.
    if config.region.is_none() && config.endpoint.is_some() {
        config.region = Some("us-east-1".into());
    }
    config.enable_virtual_host_style = !is_set("s3.path-style-access");
    config.access_key_id = text("s3.access-key");
    config.secret_access_key = text("s3.secret-key");
    config.session_token = text("s3.session.token");
    config.role_arn = text("s3.assumed.role.arn");
    config.external_id = text("s3.assumed.role.externalId");
    config.role_session_name = text("s3.assumed.role.session.name");
    config.skip_signature = is_set("s3.anonymous");
    config.server_side_encryption_customer_algorithm = text("s3.sse-c.algorithm");
    config.server_side_encryption_customer_key = text("s3.sse-c.key");
    config.server_side_encryption_customer_key_md5 = text("s3.sse-c.key.md5");
    config
}

/// Doris passes the keys for every object store under S3's names.
fn oss(options: &StorageOptions) -> Result<OssConfig> {
    let text = |name: &str, s3_name: &str| options.get(name).or(options.get(s3_name)).map(str::to_owned);
    let mut config = OssConfig::default();
    config.endpoint = text("fs.oss.endpoint", "s3.endpoint");
    config.access_key_id = text("fs.oss.accessKeyId", "s3.access-key");
    config.access_key_secret = text("fs.oss.accessKeySecret", "s3.secret-key");
    config.security_token = text("fs.oss.securityToken", "s3.session.token");
    if config.endpoint.is_none() || config.access_key_id.is_none() || config.access_key_secret.is_none() {
        bail!(InvalidInput, "OSS needs `fs.oss.endpoint`, `fs.oss.accessKeyId` and `fs.oss.accessKeySecret`");
    }
    Ok(config)
}
