"""The Kaggle API methods that we use, as its client's source describes them, served on loopback."""

import base64
import io
import json
import threading
import zipfile
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

USER, KEY, SIGNATURE = "tester", "secret-key-1234", "signed-5678"


@contextmanager
def serve_fake_kaggle(files):
    """Run a server whose competition download contains `files`."""
    zip_content = io.BytesIO()
    with zipfile.ZipFile(zip_content, "w") as archive:
        for path in files:
            archive.write(path, path.name)
    with FakeKaggleServer(zip_content.getvalue()) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


class FakeKaggleServer(ThreadingHTTPServer):
    def __init__(self, zip_content):
        super().__init__(("127.0.0.1", 0), Handler)
        self.zip_content, self.fault = zip_content, None
        self.uploads, self.submissions, self.poll_count = [], [], 0
        self.download_count = 0
        self.address = f"http://127.0.0.1:{self.server_port}"

    def get_environment(self, home_directory):
        """The client's local address has no port, so this server is its proxy: for that and for every other address."""
        proxies = {name: self.address for scheme in ("http", "https", "all") for name in [f"{scheme}_proxy"]}
        proxies |= {"no_proxy": "127.0.0.1"}
        return {
            **proxies,
            **{name.upper(): value for name, value in proxies.items()},
            **dict.fromkeys(["HOME", "USERPROFILE", "KAGGLE_CONFIG_DIR"], str(home_directory)),
            "KAGGLE_API_ENVIRONMENT": "LOCALHOST",
            "KAGGLE_API_TOKEN": "",
            "KAGGLE_USERNAME": USER,
            "KAGGLE_KEY": KEY,
        }


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def send_body(self, status, body, **headers):
        content = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        content_type = "application/zip" if isinstance(body, bytes) else "application/json"
        for name, value in ({"Content-Type": content_type, "Content-Length": len(content)} | headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(
            content[: len(content) // 2]
            if self.server.fault in ("truncated", "unavailable") and body is content
            else content
        )

    def read_body(self):
        return self.rfile.read(int(self.headers["Content-Length"]))

    def do_GET(self):
        self.server.download_count += 1
        if self.server.fault == "unavailable" and self.server.download_count > 1:
            self.send_body(503, {})
            return
        self.send_body(
            200, self.server.zip_content[:-99] if self.server.fault == "corrupt" else self.server.zip_content
        )

    def do_PUT(self):
        self.server.uploads.append(self.read_body())
        self.send_body(400 if self.server.fault == "upload" else 200, {})

    def do_POST(self):
        server, method_name, request = (
            self.server,
            urlsplit(self.path).path.split("/")[-1],
            json.loads(self.read_body()),
        )
        if self.headers["Authorization"] != f"Basic {base64.b64encode(f'{USER}:{KEY}'.encode()).decode()}":
            self.send_body(401, {"code": 401, "message": "Unauthenticated"})
        elif server.fault == "rules":
            self.send_body(403, {"code": 403, "message": "Verify your phone number"})
        elif method_name == "DownloadDataFiles":
            self.send_body(302, {}, Location=f"{server.address}/archive.zip?signature={SIGNATURE}")
        elif method_name == "StartSubmissionUpload":
            self.send_body(200, {"token": "blob", "createUrl": f"{server.address}/upload?signature={SIGNATURE}"})
        elif method_name == "CreateSubmission":
            server.submissions.append(
                {"ref": len(server.submissions) + 1, "description": request["submissionDescription"]}
            )
            if server.fault != "no response":
                self.send_body(200, {"message": "Submitted", "ref": len(server.submissions)})
        elif method_name == "ListSubmissions":
            self.send_body(200, {"submissions": server.submissions})
        elif method_name == "GetSubmission" and server.fault == "not visible":
            server.fault = None
            self.send_body(404, {"code": 404, "message": "Not found"})
        elif method_name == "GetSubmission":
            server.poll_count += 1
            complete = {"status": "COMPLETE", "publicScore": "0.87650"}
            failed = {"status": "ERROR", "errorDescription": "Evaluation exception"}
            self.send_body(
                200,
                {"status": "PENDING"} if server.poll_count == 1 else failed if server.fault == "score" else complete,
            )
        else:
            self.send_body(404, {"code": 404, "message": method_name})
