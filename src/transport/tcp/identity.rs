//! A process's key pair, and the TLS 1.3 sessions in which two processes prove that they hold theirs.
//!
//! Each process makes a pair as it starts, and only the public half goes through the launcher. So there is no secret of
//! the job for anyone to overhear. A peer is trusted if it has just the key that its rank published (RFC 7250).

use std::net::Ipv4Addr;
use std::sync::Arc;

use ring::rand::SystemRandom;
use ring::signature::Ed25519KeyPair;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{AlwaysResolvesClientRawPublicKeys, Resumption};
use rustls::crypto::ring::{cipher_suite, kx_group};
use rustls::crypto::{CryptoProvider, verify_tls13_signature_with_raw_key};
use rustls::pki_types::{CertificateDer, PrivatePkcs8KeyDer, ServerName, UnixTime};
use rustls::server::AlwaysResolvesServerRawPublicKeys;
use rustls::server::danger::{ClientCertVerified, ClientCertVerifier};
use rustls::sign::CertifiedKey;
use rustls::{
    CertificateError, ClientConfig, ClientConnection, Connection, DigitallySignedStruct, DistinguishedName, Error,
    PeerIncompatible, ServerConfig, ServerConnection, SignatureScheme,
};

use crate::sys::checkers;

type Result<T> = std::result::Result<T, Error>;

pub struct Identity {
    provider: Arc<CryptoProvider>,
    key: Arc<CertifiedKey>,
}

impl Identity {
    pub fn generate() -> Result<Identity> {
        let pair = Ed25519KeyPair::generate_pkcs8(&SystemRandom::new()).map_err(|_| Error::FailedToGetRandomBytes)?;
        Identity::from_pkcs8(pair.as_ref().to_vec())
    }

    /// The pair whose private half is these 32 bytes.
    pub fn from_seed(seed: &[u8]) -> Result<Identity> {
        /// What comes before such a key in PKCS #8 (RFC 8410).
        const PREFIX: &[u8] = b"\x30\x2e\x02\x01\x00\x30\x05\x06\x03\x2b\x65\x70\x04\x22\x04\x20";
        Identity::from_pkcs8([PREFIX, seed].concat())
    }

    fn from_pkcs8(pair: Vec<u8>) -> Result<Identity> {
        let mut cipher_suites =
            vec![cipher_suite::TLS13_AES_128_GCM_SHA256, cipher_suite::TLS13_CHACHA20_POLY1305_SHA256];
        if checkers::are_watching() {
            // Valgrind takes the tags of ring's AES-GCM for uninitialized.
            cipher_suites.remove(0);
        }
        let kx_groups = vec![kx_group::X25519];
        #[expect(deprecated, reason = "ring has no post-quantum key exchange, but is small and quick to build")]
        let provider =
            Arc::new(CryptoProvider { cipher_suites, kx_groups, ..rustls::crypto::ring::default_provider() });
        let private = provider.key_provider.load_private_key(PrivatePkcs8KeyDer::from(pair).into())?;
        let public = private.public_key().expect("an Ed25519 key has a public half").to_vec();
        Ok(Identity { provider, key: Arc::new(CertifiedKey::new(vec![public.into()], private)) })
    }

    pub fn public_key(&self) -> &[u8] {
        &self.key.cert[0]
    }

    fn expecting(&self, public_key: &[u8]) -> Arc<Expected> {
        Arc::new(Expected { public_key: public_key.to_vec(), provider: self.provider.clone() })
    }

    /// A session with the holder of `public_key`. It fails unless both ends give the same `purpose`.
    pub fn client(&self, public_key: &[u8], purpose: &[u8]) -> Result<Connection> {
        let mut config = ClientConfig::builder_with_provider(self.provider.clone())
            .with_protocol_versions(&[&rustls::version::TLS13])?
            .dangerous()
            .with_custom_certificate_verifier(self.expecting(public_key))
            .with_client_cert_resolver(Arc::new(AlwaysResolvesClientRawPublicKeys::new(self.key.clone())));
        (config.alpn_protocols, config.resumption) = (vec![purpose.to_vec()], Resumption::disabled());
        // No name is checked, and an address is not sent.
        Ok(ClientConnection::new(Arc::new(config), Ipv4Addr::UNSPECIFIED.into())?.into())
    }

    /// The other end of that session. It sends nothing between the end of the handshake and the first data.
    pub fn server(&self, public_key: &[u8], purpose: &[u8]) -> Result<Connection> {
        let mut config = ServerConfig::builder_with_provider(self.provider.clone())
            .with_protocol_versions(&[&rustls::version::TLS13])?
            .with_client_cert_verifier(self.expecting(public_key))
            .with_cert_resolver(Arc::new(AlwaysResolvesServerRawPublicKeys::new(self.key.clone())));
        (config.alpn_protocols, config.send_tls13_tickets) = (vec![purpose.to_vec()], 0);
        Ok(ServerConnection::new(Arc::new(config))?.into())
    }
}

/// Accepts one key, from either end.
#[derive(Debug)]
struct Expected {
    public_key: Vec<u8>,
    provider: Arc<CryptoProvider>,
}

impl Expected {
    fn check(&self, key: &CertificateDer) -> Result<()> {
        (**key == self.public_key).then_some(()).ok_or(CertificateError::UnknownIssuer.into())
    }

    fn verify(&self, message: &[u8], signature: &DigitallySignedStruct) -> Result<HandshakeSignatureValid> {
        let algorithms = &self.provider.signature_verification_algorithms;
        verify_tls13_signature_with_raw_key(message, &self.public_key[..].into(), signature, algorithms)
    }
}

/// The methods that the two verifiers' traits have in common.
macro_rules! verify_signatures {
    () => {
        fn verify_tls12_signature(
            &self,
            _: &[u8],
            _: &CertificateDer,
            _: &DigitallySignedStruct,
        ) -> Result<HandshakeSignatureValid> {
            Err(PeerIncompatible::Tls12NotOffered.into())
        }

        fn verify_tls13_signature(
            &self,
            message: &[u8],
            _: &CertificateDer,
            signature: &DigitallySignedStruct,
        ) -> Result<HandshakeSignatureValid> {
            self.verify(message, signature)
        }

        fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
            vec![SignatureScheme::ED25519]
        }

        fn requires_raw_public_keys(&self) -> bool {
            true
        }
    };
}

impl ServerCertVerifier for Expected {
    verify_signatures!();

    fn verify_server_cert(
        &self,
        key: &CertificateDer,
        _: &[CertificateDer],
        _: &ServerName,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified> {
        self.check(key).map(|()| ServerCertVerified::assertion())
    }
}

impl ClientCertVerifier for Expected {
    verify_signatures!();

    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        &[]
    }

    fn verify_client_cert(
        &self,
        key: &CertificateDer,
        _: &[CertificateDer],
        _: UnixTime,
    ) -> Result<ClientCertVerified> {
        self.check(key).map(|()| ClientCertVerified::assertion())
    }
}
