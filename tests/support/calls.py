"""Short earnings calls, written for the tests."""

GREETING = "Greetings and welcome to the call. They did say that what we are about to discuss is being recorded, so please hold."
ROUTINE = [
    "Revenue rose by four percent in the quarter, which was a little ahead of what we had told you in the spring.",
    "Our cash balance is healthy and we paid down the rest of the term loan before the end of the period.",
    "We opened eleven stores and closed two, and the new ones are trading well in their first weeks.",
    "Marketing costs were flat because we moved the autumn campaign into the following quarter.",
]
SUPPLY = (
    "Our supply chain was badly disrupted when the factories in Vietnam closed for six weeks. Containers waited at the port, "
    "and we could not fill a fifth of our orders. We expect those shortages to last until the summer."
)
DIVIDEND = (
    "The board has raised the dividend for the ninth year running, and we intend to keep returning cash to shareholders. "
    "We also bought back two million shares during the quarter at an average price of forty dollars."
)


def routine(count):
    return " ".join(f"{ROUTINE[n % len(ROUTINE)]} That is item {n}." for n in range(count))
