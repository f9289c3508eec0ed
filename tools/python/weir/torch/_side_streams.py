"""A process group's own streams, beside those of the program."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from .. import Role, Stream
from ._handles import device_of


class SideStreams:
    """One for each device. They count as communication, so no other stream waits for them to reuse memory."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._streams: dict[torch.device, Stream] = {}

    @contextmanager
    def on(self, device: torch.device) -> Iterator[torch.Stream]:
        """Makes the device's the current stream, with autograd off."""
        if device not in self._streams:
            made = device_of(device).create_stream(name=self._name, role=Role.COMMUNICATION)
            torch.ops.weir.adopt_stream(self._streams.setdefault(device, made).handle)
        current = torch.accelerator.current_stream(device)
        own = torch.Stream(
            stream_id=self._streams[device].handle, device_index=current.device_index, device_type=current.device_type
        )
        with own, torch.inference_mode():
            yield own

    @contextmanager
    def after_current(self, device: torch.device) -> Iterator[torch.Stream]:
        """The same, once it follows the work of the stream that it replaces."""
        current = torch.accelerator.current_stream(device)
        with self.on(device) as own:
            own.wait_stream(current)
            yield own
