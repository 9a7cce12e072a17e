import pytest
from reviewing import serving


@pytest.fixture
def server(tmp_path, index):
    with serving(tmp_path, index) as running:
        yield running


@pytest.fixture
def two_tabs(browser):
    """Two tabs of one browser, which share its storage."""
    faults = []
    with browser.new_context() as context:
        context.on("weberror", lambda fault: faults.append(fault.error))
        yield context.new_page(), context.new_page()
    assert faults == []
