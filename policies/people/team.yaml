finance: {members: [controller, treasurer, auditor], manager: cfo}
controller: {email: controller@example.com}
treasurer: {email: treasurer@example.com}
auditor: {email: auditor@example.com}
cfo: {email: cfo@example.com}
