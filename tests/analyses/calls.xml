<tmfxml>
  <pattern id="calls" version="1">
    <patternHandler>
      <test id="same">
        <if>
          <condition>
            <stateAttribute type="constant" value="#CurrentScenario"/><stateAttribute type="constant" value="cpu"/>
            <stateValue type="eventField" value="cpu"/>
          </condition>
        </if>
      </test>
      <action id="enter">
        <stateChange>
          <stateAttribute type="constant" value="#CurrentScenario"/><stateAttribute type="constant" value="cpu"/>
          <stateValue type="eventField" value="cpu"/>
        </stateChange>
      </action>
      <action id="leave"><segment><segType><segName><stateValue type="eventName"/></segName></segType></segment></action>
      <fsm id="call">
        <state id="outside"><transition event="syscall_entry_*|sys_read" action="enter" target="inside"/></state>
        <state id="inside"><transition event="syscall_exit_*|sys_read ->" cond="same" action="leave" target="done"/></state>
        <final id="done"/>
      </fsm>
    </patternHandler>
  </pattern>
</tmfxml>
