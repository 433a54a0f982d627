//! `kenaz serve`.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;

use tokio::net::{TcpListener, lookup_host};

use super::options::Serve;
use super::{Outcome, cache_folder};
use crate::build::failed;
use crate::error::{Code, Error};
use crate::service::Service;
use crate::transport::http;
use crate::transport::token::Token;

pub async fn serve(service: Arc<Service>, options: Serve) -> Outcome {
    let refusal = |error| Error::new(Code::BadRequest, format!("cannot listen on {}: {error}", options.listen));
    let addresses = addresses(&options).await.map_err(refusal)?;
    let listener = TcpListener::bind(&addresses[..]).await.map_err(refusal)?;
    let (token, origin) = match std::env::var_os("KENAZ_TOKEN") {
        Some(secret) => (Token::new(&secret.to_string_lossy())?, "KENAZ_TOKEN".into()),
        None => {
            let path = cache_folder()?.join("token");
            (Token::from_file(&path)?, path.display().to_string())
        }
    };
    let address = listener.local_addr().map_err(failed("find the server's address"))?;
    tracing::info!("listening on http://{address} with the token in {origin}");

    let warming = service.clone();
    tokio::spawn(async move { warming.warm().await.inspect_err(|error| tracing::warn!("{error}")) });
    Ok(http::serve(listener, service, token).await.map_err(failed("serve"))?)
}

async fn addresses(options: &Serve) -> io::Result<Vec<SocketAddr>> {
    let addresses: Vec<SocketAddr> = lookup_host(&options.listen).await?.collect();
    if !options.allow_remote && !addresses.iter().all(|address| address.ip().to_canonical().is_loopback()) {
        let reason = "it is beyond loopback, where the token travels unencrypted; --allow-remote permits that";
        return Err(io::Error::other(reason));
    }
    Ok(addresses)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn only_loopback_is_allowed_without_the_flag() {
        for (listen, is_loopback) in [("127.0.0.1:1", true), ("[::1]:1", true), ("0.0.0.0:1", false), ("[::]:1", false)]
        {
            for allow_remote in [false, true] {
                let allowed = addresses(&Serve { listen: listen.into(), allow_remote }).await.is_ok();
                assert_eq!(allowed, is_loopback || allow_remote, "{listen}");
            }
        }
    }
}
