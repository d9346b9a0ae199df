"""What an experimenter does on the page."""

from playwright.sync_api import expect


def send_marker(page, text):
    page.locator("#mark-text").fill(text)
    page.keyboard.press("Enter")


def start_session(page, participant):
    page.get_by_role("button", name="Start session").click()
    page.get_by_label("Participant's code").fill(participant)
    page.get_by_label("has consented").check()
    page.get_by_role("button", name="Start recording").click()
    expect(page.locator("#participant")).to_have_text(participant)
