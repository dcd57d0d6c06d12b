import mimetypes
import threading
from http.client import HTTPConnection

import pytest

pytest.importorskip("jupyterlite_pyodide_kernel", reason="needs the `site` extra")

from tools.site import __main__ as command
from tools.site import serving


@pytest.fixture
def server(tmp_path):
    with serving.listen(tmp_path, serving.LOCALHOST, 0) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def get(server, path):
    connection = HTTPConnection(*server.server_address)
    connection.request("GET", path)
    with connection.getresponse() as response:
        return response.status, response.getheader("Content-Type")


@pytest.mark.parametrize("name", ["pyodide.mjs", "runtime.js"])
def test_scripts_are_scripts_whatever_the_system_says(server, tmp_path, monkeypatch, name):
    for guess in ("guess_type", "guess_file_type"):
        monkeypatch.setattr(mimetypes, guess, lambda *_: ("text/plain", None), raising=False)
    (tmp_path / name).touch()
    assert get(server, f"/{name}?v=1") == (200, "text/javascript")


@pytest.mark.parametrize("path", ["/.git/config", "/%2Egit/config"])
def test_hidden_files_are_not_served(server, tmp_path, path):
    (tmp_path / ".git").mkdir()
    (tmp_path / ".git/config").touch()
    assert get(server, path)[0] == 404


def test_it_builds_and_serves_this_machine_alone_until_ctrl_c(monkeypatch, capsys):
    steps = []

    def serve(server):
        steps.append(server.server_address[0])
        raise KeyboardInterrupt

    monkeypatch.setattr(command, "build", lambda *_, **__: steps.append("built"))
    monkeypatch.setattr(serving._Server, "serve_forever", serve)
    assert command.main(["--serve", "0"]) == 0
    assert steps == ["built", "127.0.0.1"]
    assert "Open http://127.0.0.1:" in capsys.readouterr().out


def test_a_busy_or_impossible_port_is_refused_before_the_build(server, monkeypatch, capsys):
    monkeypatch.delattr(command.book, "build")
    for port in (server.server_port, 70000):
        assert command.main(["--serve", str(port)]) == 1
        assert "Fix: name a free port" in capsys.readouterr().err


def test_a_host_with_nothing_to_serve_is_refused(capsys):
    with pytest.raises(SystemExit):
        command.main(["--host", "127.0.0.1"])
    assert "--host needs --serve" in capsys.readouterr().err
