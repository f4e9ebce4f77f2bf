"""What both ends of the channel agree on. A frame is two lengths, a JSON header and a body."""

import struct

LENGTHS = struct.Struct("!II")
MAX_BODY_BYTES = 100 * 2**20
MAX_HEADER_BYTES = 16 * 2**20
# It travels in the header, and pages read it whole.
MAX_ATTACHMENT_BYTES = 2**20
# An empty frame, sent just before a function is called. A process that dies without it has done nothing.
ENTERED = LENGTHS.pack(0, 0)
# Written to the output before each call, so that a crash never shows what an earlier run printed.
CALL_MARK = b"\0agentops-call\0"
OUTPUT_TAIL_BYTES = 2000
