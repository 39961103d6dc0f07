"""Servers as production has them: Kafka with SASL over TLS, a real S3 server, and OpenSearch behind TLS."""

import asyncio
import shutil
import ssl
import threading
from contextlib import closing, contextmanager, suppress
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

from confluent_kafka.admin import AdminClient, ScramCredentialInfo, ScramMechanism, UserScramCredentialUpsertion
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from app.local.install import install_once
from app.local.ports import answers, free_port, lasting_port
from app.local.process import Process
from app.local.servers import kafka_server
from tests.support.servers import CACHE, kafka_java


def certificate(folder):
    """A self-signed one for 127.0.0.1. Returns the files of the certificate, and of the key and certificate."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "127.0.0.1")])
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - timedelta(days=1), now + timedelta(days=1))
    builder = builder.add_extension(
        x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))]), critical=False
    )
    pem = serialization.Encoding.PEM
    (folder / "ca.crt").write_bytes(public := builder.sign(key, hashes.SHA256()).public_bytes(pem))
    (folder / "server.pem").write_bytes(
        key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()) + public
    )
    return folder / "ca.crt", folder / "server.pem"


@contextmanager
def _running(process, is_ready):
    process.start()
    try:
        process.wait_until(is_ready)
        yield
    finally:
        process.kill()


@contextmanager
def secure_kafka(folder, keystore, username, password):
    port, plain, controller = free_port(), lasting_port(folder, "kafka"), lasting_port(folder, "kafka-controller")
    listeners = f"PLAINTEXT://127.0.0.1:{plain},CONTROLLER://127.0.0.1:{controller},SASL_SSL://127.0.0.1:{port}"
    server = kafka_server(
        folder,
        CACHE,
        f"listeners={listeners}\nadvertised.listeners={listeners}\nssl.keystore.type=PEM\nssl.keystore.location={keystore}\n"
        "listener.security.protocol.map=PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SASL_SSL:SASL_SSL\n"
        "sasl.enabled.mechanisms=SCRAM-SHA-512\nlistener.name.sasl_ssl.scram-sha-512.sasl.jaas.config="
        "org.apache.kafka.common.security.scram.ScramLoginModule required;\n",
    )
    with _running(server.process, server.is_ready):
        user = UserScramCredentialUpsertion(
            username, ScramCredentialInfo(ScramMechanism.SCRAM_SHA_512, 4096), password.encode()
        )
        admin = AdminClient({"bootstrap.servers": server.address, "log_level": 0})
        admin.alter_user_scram_credentials([user])[username].result()
        del admin
        yield f"127.0.0.1:{port}"


def _install_s3proxy(folder):
    from jgo.maven import MavenContext

    project = MavenContext(repo_cache=folder / "download").project("org.gaul", "s3proxy").at_version("3.0.0")
    shutil.move(project.artifact(classifier="jar-with-dependencies").resolve(), folder / "s3proxy.jar")


@contextmanager
def s3_server(folder, bucket, key_id, secret):
    jar, port = install_once(CACHE, "s3proxy-3.0.0", "S3Proxy", _install_s3proxy) / "s3proxy.jar", free_port()
    (folder / "s3" / bucket).mkdir(parents=True)
    (properties := folder / "s3proxy.properties").write_text(
        f"s3proxy.endpoint=http://127.0.0.1:{port}\ns3proxy.authorization=aws-v4\njclouds.provider=filesystem-nio2\n"
        f"jclouds.filesystem.basedir={folder / 's3'}\n"
        + "".join(f"{part}.identity={key_id}\n{part}.credential={secret}\n" for part in ("s3proxy", "jclouds"))
    )
    command = [kafka_java(folder)[0], "-Xmx256m", "-XX:TieredStopAtLevel=1", "-jar", jar, "--properties", properties]
    with _running(Process("s3", command, folder / "logs"), lambda: answers(port)):
        yield f"http://127.0.0.1:{port}"


@contextmanager
def tls_front(port, keystore):
    """Ends TLS for a server that has none. Gives its address, and the first bytes of each connection."""
    context, openings, loop = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH), [], asyncio.new_event_loop()
    context.load_cert_chain(keystore)

    async def copy(reader, writer):
        with closing(writer), suppress(OSError):
            while data := await reader.read(65536):
                writer.write(data)

    async def join(near_reader, near_writer):
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", port)
        openings.append(await near_reader.read(65536))
        far_writer.write(openings[-1])
        await asyncio.gather(copy(near_reader, far_writer), copy(far_reader, near_writer))

    async def stop():
        server.close()
        await asyncio.wait_for(
            asyncio.gather(*asyncio.all_tasks() - {asyncio.current_task()}, return_exceptions=True), 10
        )

    server = loop.run_until_complete(asyncio.start_server(join, "127.0.0.1", 0, ssl=context))
    (thread := threading.Thread(target=loop.run_forever, daemon=True)).start()
    try:
        yield f"https://127.0.0.1:{server.sockets[0].getsockname()[1]}", openings
    finally:
        asyncio.run_coroutine_threadsafe(stop(), loop).result()
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()
