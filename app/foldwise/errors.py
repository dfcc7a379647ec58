"""The errors, under the name that the first release gave them."""

from foldwise_client.errors import *  # noqa: F403
