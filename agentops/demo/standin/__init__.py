"""A local server that speaks DeepSeek's protocol strictly. It proves mechanisms, never a real model's quality."""

from agentops.demo.standin.answers import Answer, Brain, Call
from agentops.demo.standin.brains import demo_brain
from agentops.demo.standin.faults import FAULTS
from agentops.demo.standin.replies import FINGERPRINT
from agentops.demo.standin.server import StandIn
from agentops.demo.standin.service import Exchange

__all__ = ["FAULTS", "FINGERPRINT", "Answer", "Brain", "Call", "Exchange", "StandIn", "demo_brain"]
