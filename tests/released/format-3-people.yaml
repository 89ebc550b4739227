# A people file as release 2.0 took it, with every key. Never edit this file.
buyer-lead:
  name: The lead buyer
  email: buyer-lead@example.com
  slack: U012345
  phone: "13800000000"
  language: zh
  manager: director
  away: [{from: 2020-01-02, until: 2020-01-09, delegate: deputy}]
deputy: {email: deputy@example.com}
director: {email: director@example.com}
finance: {members: [buyer-lead, deputy], manager: director}
former-buyer: {left: true, manager: buyer-lead}
