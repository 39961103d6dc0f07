"""A real SMTP server on loopback, which insists on STARTTLS and a password."""

import ssl
from contextlib import contextmanager
from email import message_from_bytes, policy

from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult

from app.local.ports import free_port
from tests.support.secure import certificate


class Mailbox:
    def __init__(self):
        self.messages, self.refusal = [], None

    async def handle_DATA(self, _server, _session, envelope):
        if self.refusal:
            return self.refusal
        self.messages.append((envelope.rcpt_tos, message_from_bytes(envelope.content, policy=policy.default)))
        return "250 OK"

    def to(self, address):
        return [message for recipients, message in self.messages if recipients == [address]]


@contextmanager
def mail_server(folder):
    """Gives its mailbox, and the settings that reach it."""
    ca_file, key_file = certificate(folder)
    context, mailbox, port = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), Mailbox(), free_port()
    context.load_cert_chain(key_file)

    def authenticate(_server, _session, _envelope, _mechanism, given):
        return AuthResult(success=(given.login, given.password) == (b"desk", b"open sesame"), handled=False)

    security = {"tls_context": context, "require_starttls": True, "auth_required": True, "authenticator": authenticate}
    server = Controller(mailbox, hostname="127.0.0.1", port=port, ready_timeout=60, **security)
    server.start()
    try:
        account = {"username": "desk", "password": "open sesame", "ca_file": str(ca_file)}
        yield mailbox, {"host": "127.0.0.1", "port": port, **account}
    finally:
        server.stop()
