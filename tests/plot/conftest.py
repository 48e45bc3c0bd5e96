import matplotlib
import matplotlib.pyplot as plt
import pytest

matplotlib.use("Agg")


@pytest.fixture(autouse=True)
def quiet_figures(monkeypatch):
    monkeypatch.setattr(plt, "show", lambda: pytest.fail("a plot called show"))
    yield
    plt.close("all")


@pytest.fixture
def drawn():
    """Draws a display, checks that nothing is cut off, and gives each piece of text as it is set."""

    def draw(display):
        figure, texts = display.figure_, []
        figure.canvas.draw()
        box, page = figure.get_tightbbox(), figure.bbox_inches
        assert min(box.x0, box.y0, page.x1 - box.x1, page.y1 - box.y1) >= 0
        renderer = figure.canvas.get_renderer()
        renderer.draw_text = lambda gc, x, y, text, font, angle, ismath, mtext: texts.append(ismath or text)
        figure.draw(renderer)
        return texts

    return draw
