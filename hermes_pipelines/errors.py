"""Expected errors. Each message is for the user and states the cause, then the remedy."""


class HermesError(Exception):
    """Base error, printed without a traceback. The message must never contain a secret."""


class InvalidDataError(HermesError):
    """One file, filing or request is invalid. Processing of the others continues."""


class ServiceDown(HermesError):
    """A service timed out, is rate-limiting or is unreachable. Retryable."""


class AuthenticationError(HermesError):
    """A service rejected the credentials. Not retryable."""


class FatalError(HermesError):
    """An error that requires operator action, such as a full disk or invalid settings."""


class CheckFailedError(HermesError):
    """A staged result failed a check, so the previously published result is retained."""


class NotPublished(HermesError):
    """The requested value is not in Redis."""
