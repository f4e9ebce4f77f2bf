"""The JSON that commands print and the API returns. Its keys are public: add to them, and never rename one."""

import msgspec

encode = msgspec.json.Encoder(decimal_format="number").encode
