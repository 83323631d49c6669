//! The certificate and key with which a server speaks TLS.

use std::fmt::Display;
use std::sync::Arc;

use rustls::pki_types::pem::{self, PemObject};
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ServerConfig, ServerConnection};

use crate::failure::{Failure, Fallible};
use crate::io::http::tls::Tls;
use crate::io::{Io, errors, names};

/// A chain of certificates with its key, as the settings that all connections of one server share.
pub struct Certificate {
    config: Arc<ServerConfig>,
    /// The files of the chain and of the key, which a durable run reads again at a resume.
    pub(crate) paths: [String; 2],
}

impl Certificate {
    /// Reads two PEM files, which may be the same one.
    pub fn load(io: &Io, cert_path: String, key_path: String) -> impl Future<Output = Fallible<Certificate>> + use<> {
        let access = io.network().check_file_access();
        let chain = io.files().read_bytes(cert_path.clone());
        let key = io.files().read_bytes(key_path.clone());
        async move {
            access.map_err(|error| errors::cannot("read", &cert_path, &error))?;
            Certificate::parse(&cert_path, chain.await?.as_bytes(), &key_path, key.await?.as_bytes())
        }
    }

    /// Reads the files again after a resume. This blocks.
    pub(crate) fn reload([cert_path, key_path]: &[String; 2]) -> Fallible<Certificate> {
        let read = |path| std::fs::read(names::to_system(path)).map_err(|error| errors::cannot("read", path, &error));
        Certificate::parse(cert_path, &read(cert_path)?, key_path, &read(key_path)?)
    }

    fn parse(cert_path: &str, chain: &[u8], key_path: &str, key: &[u8]) -> Fallible<Certificate> {
        let chain = parse_chain(chain).map_err(|error| bad_pem(cert_path, "certificate", &error))?;
        let key = PrivateKeyDer::from_pem_slice(key)
            .map_err(|error| bad_pem(key_path, "private key without a passphrase", &error))?;
        match configure(chain, key) {
            Ok(config) => Ok(Certificate { config: Arc::new(config), paths: [cert_path.into(), key_path.into()] }),
            Err(rustls::Error::InconsistentKeys(_)) => {
                Err(unusable(key_path, format_args!("it is not the key of the first certificate in {cert_path}")))
            }
            Err(error @ rustls::Error::InvalidCertificate(_)) => Err(unusable(cert_path, error)),
            Err(error) => Err(unusable(key_path, error)),
        }
    }

    pub(super) fn accept(&self) -> Fallible<Tls> {
        ServerConnection::new(self.config.clone()).map(Tls::new).map_err(|error| unusable("the certificate", error))
    }
}

fn parse_chain(text: &[u8]) -> Result<Vec<CertificateDer<'static>>, pem::Error> {
    let chain = CertificateDer::pem_slice_iter(text).collect::<Result<Vec<_>, _>>()?;
    if chain.is_empty() { Err(pem::Error::NoItemsFound) } else { Ok(chain) }
}

fn configure(chain: Vec<CertificateDer<'static>>, key: PrivateKeyDer<'static>) -> Result<ServerConfig, rustls::Error> {
    #[expect(deprecated, reason = "ring lacks post-quantum key exchange, but builds far faster than aws-lc")]
    let builder = ServerConfig::builder_with_provider(rustls::crypto::ring::default_provider().into());
    let mut config =
        builder.with_safe_default_protocol_versions()?.with_no_client_auth().with_single_cert(chain, key)?;
    config.alpn_protocols = vec![b"http/1.1".into(), b"http/1.0".into()];
    Ok(config)
}

fn bad_pem(path: &str, wanted: &str, error: &pem::Error) -> Failure {
    match error {
        pem::Error::NoItemsFound => unusable(path, format_args!("it holds no {wanted} in PEM form")),
        _ => unusable(path, "its PEM form is damaged"),
    }
}

fn unusable(subject: &str, cause: impl Display) -> Failure {
    errors::cannot("serve TLS with", subject, &errors::with_code("tls", cause))
}
